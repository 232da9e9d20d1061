/* options.h: parses a command line from a table, which also gives its --help.
 *
 *     bool json = false;
 *     struct target_options target;
 *     const struct flag flags[] = {
 *         {0, "json", NULL, "print JSON", flag_switch, &json},
 *         {0},
 *     };
 *     struct operands operands = options_parse(&(struct usage){
 *         .command = "run",
 *         .synopsis = "[options] INPUT -- TARGET [ARGUMENT...]",
 *         .about = "Runs the target once.",
 *         .groups = {{"Options", flags}, target_options_group(&target)},
 *         .operand_count = 1,
 *         .takes_target = true,
 *     }, argc, argv);
 *     if (target_options_finish(&target, operands.target, &error)) ...
 */
#pragma once
#include <stdio.h>

#include "util/array.h"
#include "util/error.h"

#define DEFAULT_OUTPUT "slime-out"

struct flag;

/* Store `text`, which is NULL for a flag without an argument, in `flag->value`. An error says
 * only what was expected, such as "expected a number"; the flag and the text are added to it. */
typedef int flag_parser(const struct flag *flag, const char *text, struct error *error);

struct flag {
    char letter;          /* or 0 */
    const char *name;     /* the long name, or NULL */
    const char *argument; /* its name in the help, or NULL if the flag takes none */
    const char *help;     /* NULL hides the flag */
    flag_parser *parse;   /* NULL ends a table */
    void *value;
};

/* A list of borrowed strings. Unless it is empty, a NULL follows the last one. */
typedef ARRAY(const char *) word_list;
void word_list_add(word_list *list, const char *word);

flag_parser flag_switch;    /* sets a bool */
flag_parser flag_text;      /* const char * */
flag_parser flag_one_input; /* the same, for the path of a command's only input */
flag_parser flag_list;      /* appends to a word_list, which the caller frees */
flag_parser flag_number;    /* uint64_t, in decimal */
flag_parser flag_choice;  /* an enum: the place of the word in an `argument` such as "auto|fork" */
flag_parser flag_ignored; /* says that the flag has no effect; `value` is unused */

/* The parsers' helper: read a decimal number from the start of `text`, and return what follows
 * it. NULL if there is none, or it is too large. */
const char *options_read_number(const char *text, uint64_t *number);

/* Whether the environment variable is set to anything but "" or "0". */
bool options_variable_on(const char *name);

struct flag_group {
    const char *heading;
    const struct flag *flags;
};

#define OPERAND_LIMIT 2

struct usage {
    const char *command;  /* NULL for the fuzz command */
    const char *synopsis; /* what follows the command's name */
    const char *about;    /* lines of at most 80 columns, with no final newline */
    /* Where two groups use one letter, the earlier has it. But if only the later flag takes an
     * argument, and a plain word stands between the letter and "--", it is that flag's: so
     * showmap has both AFL++'s "-e" and the target's "-e jpg". */
    struct flag_group groups[6];
    size_t operand_count; /* the words, other than the target's, that must be given */
    size_t optional_operands;
    bool takes_target; /* a command must follow, after "--" or from the first surplus word on */
    /* NULL, or gets all operands, of which there may then be any number, and the target may be left
     * out. Unless "--" follows, those after the first are directories. */
    word_list *all_operands;
    void (*print_more)(FILE *out); /* NULL, or prints the end of the help */
};

struct operands {
    const char *words[OPERAND_LIMIT]; /* NULL where an optional one was left out */
    const char *const *target;        /* NULL-terminated; NULL unless `takes_target` */
};

/* Exits with 0 after --help or --version, and with 1 after a usage error. */
struct operands options_parse(const struct usage *usage, int argc, char **argv);

/* Print a usage error, with where to find help, and exit with 1. */
_Noreturn void options_fail(const struct usage *usage, const char *format, ...) PRINTF_LIKE(2, 3);
