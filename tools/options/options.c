#include "tools/options/options.h"

#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>

#include "tools/text/say.h"
#include "util/alloc.h"

#define FLAG_LIMIT  96
#define FIRST_LONG  256 /* getopt_long() returns this plus the index of a long flag */
#define HELP_COLUMN 28

void word_list_add(word_list *list, const char *word)
{
    array_reserve(list, list->count + 2);
    list->items[list->count++] = word;
    list->items[list->count] = NULL;
}

const char *options_read_number(const char *text, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return *text < '0' || *text > '9' || errno ? NULL : end;
}

bool options_variable_on(const char *name)
{
    const char *value = getenv(name);
    return value && *value && strcmp(value, "0") != 0;
}

int flag_switch(const struct flag *flag, const char *text, struct error *error)
{
    (void)text, (void)error;
    *(bool *)flag->value = true;
    return 0;
}

int flag_text(const struct flag *flag, const char *text, struct error *error)
{
    *(const char **)flag->value = text;
    return *text ? 0 : error_set(error, -EINVAL, "it must not be empty");
}

int flag_one_input(const struct flag *flag, const char *text, struct error *error)
{
    if (*(const char **)flag->value)
        return error_set(error, -EINVAL, "this command takes one input: run it once for each");
    return flag_text(flag, text, error);
}

int flag_list(const struct flag *flag, const char *text, struct error *error)
{
    word_list_add(flag->value, text);
    return *text ? 0 : error_set(error, -EINVAL, "it must not be empty");
}

int flag_number(const struct flag *flag, const char *text, struct error *error)
{
    const char *rest = options_read_number(text, flag->value);
    return rest && !*rest ? 0 : error_set(error, -EINVAL, "expected a whole number");
}

int flag_choice(const struct flag *flag, const char *text, struct error *error)
{
    const char *choice = flag->argument;
    for (int index = 0; *choice; index++) {
        size_t length = strcspn(choice, "|");
        if (strlen(text) == length && strncmp(choice, text, length) == 0) {
            *(int *)flag->value = index;
            return 0;
        }
        choice += length + (choice[length] == '|');
    }
    return error_set(error, -EINVAL, "expected one of %s", flag->argument);
}

int flag_ignored(const struct flag *flag, const char *text, struct error *error)
{
    (void)text, (void)error;
    say_note("-%c is an AFL++ flag that slime-pt does not need; ignoring it", flag->letter);
    return 0;
}

void options_fail(const struct usage *usage, const char *format, ...)
{
    struct error what;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what.message, sizeof what.message, format, arguments);
    va_end(arguments);
    exit(say_failure("%s; see 'slime-pt %s%s--help'", what.message,
                     usage->command ? usage->command : "", usage->command ? " " : ""));
}

/* The flags of all groups in order, and the same as getopt_long() wants them. */
struct parser {
    const struct usage *usage;
    const struct flag *flags[FLAG_LIMIT];
    size_t count;
    char letters[2 * FLAG_LIMIT + 3];
    struct option names[FLAG_LIMIT + 1];
};

/* The first flag with this letter that comes after `after`, or from the start if that is NULL. */
static const struct flag *find_letter(const struct parser *parser, int letter,
                                      const struct flag *after)
{
    for (size_t i = 0; i < parser->count; i++) {
        if (!after && parser->flags[i]->letter == letter)
            return parser->flags[i];
        if (parser->flags[i] == after)
            after = NULL;
    }
    return NULL;
}

static void add_flags(struct parser *parser, const struct flag *flag)
{
    struct option *name = parser->names;
    while (name->name)
        name++;
    for (; flag && flag->parse && parser->count < FLAG_LIMIT; flag++) {
        if (flag->letter && !find_letter(parser, flag->letter, NULL))
            sprintf(strchr(parser->letters, '\0'), "%c%s", flag->letter, flag->argument ? ":" : "");
        if (flag->name)
            *name++ = (struct option){flag->name, flag->argument != NULL, NULL,
                                      FIRST_LONG + (int)parser->count};
        parser->flags[parser->count++] = flag;
    }
}

static void print_flags(const struct parser *parser, const struct flag *flag)
{
    for (; flag->parse; flag++) {
        if (!flag->help)
            continue;
        bool letter = flag->letter && find_letter(parser, flag->letter, NULL) == flag;
        int width = letter ? printf("  -%c%s", flag->letter, flag->name ? ", " : "") : printf("  ");
        if (flag->name)
            width += printf("--%s", flag->name);
        if (flag->argument)
            width += printf(" %s", flag->argument);
        printf("%*s%s\n", MAX(HELP_COLUMN - width, 2), "", flag->help);
    }
}

static int show_help(const struct flag *flag, const char *text, struct error *error)
{
    (void)text, (void)error;
    const struct parser *parser = flag->value;
    const struct usage *usage = parser->usage;
    printf("Usage: slime-pt %s%s%s\n\n%s\n", usage->command ? usage->command : "",
           usage->command ? " " : "", usage->synopsis, usage->about);
    for (size_t i = 0; i < COUNT_OF(usage->groups) && usage->groups[i].flags; i++) {
        printf("\n%s:\n", usage->groups[i].heading);
        print_flags(parser, usage->groups[i].flags);
    }
    puts("\nHelp:");
    print_flags(parser, flag);
    if (usage->print_more)
        usage->print_more(stdout);
    exit(0);
}

static int show_version(const struct flag *flag, const char *text, struct error *error)
{
    (void)flag, (void)text, (void)error;
    puts("slime-pt " SLIME_VERSION);
    exit(0);
}

static bool dashes_follow(char **argv)
{
    while (*argv && strcmp(*argv, "--") != 0)
        argv++;
    return *argv != NULL;
}

static bool is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* Hand what getopt_long() has just returned to its flag. */
static void apply(const struct parser *parser, int found, char **argv)
{
    if (found == ':')
        options_fail(parser->usage, "%s needs an argument", argv[optind - 1]);
    if (found == '?' && optopt > 0 && optopt < FIRST_LONG)
        options_fail(parser->usage, "unknown option -%c", optopt);
    if (found == '?')
        options_fail(parser->usage, "unknown option %s", argv[optind - 1]);

    bool is_long = found >= FIRST_LONG;
    const struct flag *flag =
        is_long ? parser->flags[found - FIRST_LONG] : find_letter(parser, found, NULL);
    const char *text = optarg;
    const struct flag *hidden = is_long ? NULL : find_letter(parser, found, flag);
    const char *next = argv[optind];
    if (hidden && hidden->argument && !flag->argument && next && *next != '-' &&
        !strchr(next, '/') && dashes_follow(argv + optind)) {
        flag = hidden;
        text = argv[optind++];
    }

    struct error error;
    if (flag->parse(flag, text, &error) == 0)
        return;
    AUTO_FREE char *name = is_long ? alloc_format("--%s", flag->name) : alloc_format("-%c", found);
    options_fail(parser->usage, "%s '%s': %s", name, text ? text : "", error.message);
}

struct operands options_parse(const struct usage *usage, int argc, char **argv)
{
    /* "-": return other words in order. ":": leave the messages to us. */
    struct parser parser = {.usage = usage, .letters = "-:"};
    const struct flag common[] = {
        {'h', "help", NULL, "show this help", show_help, &parser},
        {0, "version", NULL, "show the version", show_version, NULL},
        {0},
    };
    for (size_t i = 0; i < COUNT_OF(usage->groups); i++)
        add_flags(&parser, usage->groups[i].flags);
    add_flags(&parser, common);

    struct operands operands = {0};
    size_t count = 0, most = MIN(usage->operand_count + usage->optional_operands, OPERAND_LIMIT);
    for (int found; (found = getopt_long(argc, argv, parser.letters, parser.names, NULL)) != -1;) {
        if (found != 1) {
            apply(&parser, found, argv);
        } else if (usage->all_operands &&
                   (!count || dashes_follow(argv + optind) || is_directory(optarg))) {
            word_list_add(usage->all_operands, optarg);
            count++;
        } else if (count < most) {
            operands.words[count++] = optarg;
        } else {
            optind--;
            break;
        }
    }
    while (!usage->takes_target && optind < argc && count < most)
        operands.words[count++] = argv[optind++];

    if (count < usage->operand_count)
        options_fail(usage, "something is missing: expected %s", usage->synopsis);
    if (usage->takes_target && !usage->all_operands && optind == argc)
        options_fail(usage, "no target given: end the command with '-- ./target @@'");
    if (!usage->takes_target && optind < argc)
        options_fail(usage, "unexpected argument '%s'", argv[optind]);
    operands.target = usage->takes_target ? (const char *const *)argv + optind : NULL;
    return operands;
}
