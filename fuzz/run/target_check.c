#include "fuzz/run/target_check.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "forkserver/caller/table.h"
#include "forkserver/command.h"
#include "fuzz/store/instances.h"
#include "props/module.h"
#include "util/alloc.h"
#include "util/text.h"

static char *real_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? realpath(path, NULL) : NULL;
}

/* The real path of the program that a word names, or NULL. */
static char *real_program(const char *word)
{
    AUTO_FREE char *found = strchr(word, '/') ? NULL : command_search_path(word);
    const char *path = found ? found : word;
    return access(path, X_OK) == 0 ? real_file(path) : NULL;
}

static bool is_wrapper(const char *word, const char *image)
{
    AUTO_FREE char *program = real_program(word);
    return !program || strcmp(program, image) != 0;
}

/* Add the programs that the first `limit` words name, each with the script that follows it. */
static void list_programs(string_list *programs, const char *const *argv, size_t limit)
{
    /* A wrapper may take a whole command as one word, as `sh -c` does. */
    static const char separators[] = " \t\n;|&<>()'\"";
    for (size_t i = 0; i < limit && argv[i]; i++) {
        char *program = real_program(argv[i]);
        if (program) {
            array_push(programs, program);
            char *script = argv[i + 1] ? real_file(argv[i + 1]) : NULL;
            if (script)
                array_push(programs, script);
            continue;
        }
        AUTO_FREE char *text = alloc_format("%s", argv[i]);
        for (char *rest = text, *word; (word = strsep(&rest, separators));)
            if (*word && (program = real_program(word)))
                array_push(programs, program);
    }
}

/* Both are looked up from here, since a project may move together with its output. */
static bool run_same_program(const char *const *before, const char *const *argv, const char *image)
{
    /* One file can be many programs, by the name that it is called. */
    if (strcmp(basename(before[0]), basename(argv[0])) != 0)
        return false;
    size_t limit = is_wrapper(argv[0], image) ? SIZE_MAX : 1;
    string_list old = {0}, new = {0};
    list_programs(&old, before, limit);
    list_programs(&new, argv, limit);
    bool same = old.count == new.count;
    for (size_t i = 0; same && i < old.count; i++)
        same = strcmp(old.items[i], new.items[i]) == 0;
    string_list_free(&old);
    string_list_free(&new);
    return same;
}

int target_check_resuming(const char *directory, const char *const *argv, const char *image,
                          bool any_program, const struct notes *notes, struct error *error)
{
    AUTO_FREE struct instance_target *before = instance_read_target(directory);
    if (!before || run_same_program(before->argv, argv, image))
        return 0;
    AUTO_FREE char *command = text_shell_command(before->argv);
    if (!any_program)
        return error_set(error, -EEXIST,
                         "%s holds a campaign on %s: choose another directory with -o, or add -i - "
                         "to fuzz this program from that queue",
                         directory, command);
    notes_say(notes, "the finds so far in %s are those of %s", directory, command);
    return 0;
}

static bool is_executable(const struct module *module)
{
    bool static_program = module->is_static &&
                          (module->fixed_address || module_dynamic(module, DT_FLAGS_1) & DF_1_PIE);
    return !module->soname && (module->interpreter || static_program);
}

static void add_word(char **list, const char *word)
{
    AUTO_FREE char *before = *list;
    *list = before ? alloc_format("%s, %s", before, word) : alloc_format("%s", word);
}

/* Nothing is said of a command that is one covered program. */
static void say_programs(const struct program *program, const char *command,
                         const struct snapshot_point *point, const struct notes *notes)
{
    AUTO_FREE char *covered = NULL;
    AUTO_FREE char *others = NULL;
    struct wrapper_set left_out = {0};
    struct wrapper_set traced = {0};
    size_t count = 0;
    for (uint32_t i = 0; i < program_module_count(program); i++) {
        const struct module *module = program_module(program, i);
        if (!is_executable(module))
            continue;
        count++;
        wrapper_set_add(module->traced ? &traced : &left_out, module->name);
        if (module->traced)
            add_word(&covered, module->path);
    }
    wrapper_set_join(&left_out, &point->wrappers);
    for (size_t i = 0; i < left_out.count; i++)
        if (!wrapper_set_has(&traced, left_out.names[i]))
            add_word(&others, left_out.names[i]);
    if (count > 1 || is_wrapper(command, point->image))
        notes_say(notes, "covering %s%s%s", covered ?: "libraries only",
                  others ? "; not covering " : "", others ?: "");
}

int target_check_coverage(const struct program *program, uint64_t edges, const char *const *argv,
                          const struct snapshot_point *point, const struct notes *notes,
                          struct error *error)
{
    const char *unmatched = program_unmatched_name(program);
    if (unmatched && !edges)
        return error_set(error, -ENOENT,
                         "the target has no module named %s, so nothing is traced: give --module "
                         "the name of the program or of a library that 'ldd' lists for it",
                         unmatched);
    if (unmatched)
        notes_say(notes, "the target has not loaded a module named %s so far", unmatched);
    if (!edges)
        return error_set(error, -ENOENT,
                         "the seeds take no edge in %s or its libraries, so fuzzing would be "
                         "blind. If the work is done in a language runtime such as libc, name that "
                         "with --module",
                         point->image);
    if (!strstr(point->image, ":" HOST_NAME))
        say_programs(program, argv[0], point, notes);
    return 0;
}
