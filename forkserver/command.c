#include "forkserver/command.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "forkserver/harness.h"
#include "forkserver/libraries.h"
#include "forkserver/pools.h"
#include "forkserver/requirements.h"
#include "forkserver/sandbox/protocol.h"
#include "forkserver/sanitizer_options.h"
#include "util/alloc.h"
#include "util/file.h"

/* As deep as the kernel follows #! lines. */
#define SCRIPT_DEPTH_LIMIT 5

static bool is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

char *command_search_path(const char *name)
{
    const char *rest = getenv("PATH");
    for (rest = rest ? rest : "/usr/local/bin:/usr/bin:/bin";; rest++) {
        int length = (int)strcspn(rest, ":");
        char *path = alloc_format("%.*s%s/%s", length, rest, length ? "" : ".", name);
        if (is_program(path))
            return path;
        free(path);
        if (!*(rest += length))
            return NULL;
    }
}

static int find_program(char **program, const char *name, struct error *error)
{
    *program = strchr(name, '/') ? alloc_format("%s", name)
                                 : command_search_path(name) ?: libraries_search(name);
    if (!*program && access(name, F_OK) == 0)
        return error_set(error, -ENOENT,
                         "the target %s is not found on PATH: write ./%s for the one here", name,
                         name);
    bool missing = !*program || access(*program, F_OK);
    if (missing && strstr(name, " @@"))
        return error_set(error, -ENOENT,
                         "no program is named '%s': leave out the quotes around the target and its "
                         "arguments",
                         name);
    if (missing && name[strcspn(name, "=/")] == '=')
        return error_set(error, -ENOENT,
                         "the target %s is no program: to set a variable, write 'env' before it",
                         name);
    if (!*program)
        return error_set(error, -ENOENT,
                         "the target %s is not found on PATH: install it, or give its path", name);
    struct stat status;
    if (stat(*program, &status)) {
        if (errno != ENOENT)
            return error_system(error, "cannot reach the target %s", name);
        return error_set(error, -ENOENT, "the target %s does not exist: check the path after --",
                         name);
    }
    if (!S_ISREG(status.st_mode))
        return error_set(error, -EACCES, "the target %s is %s: name a program after --", name,
                         S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
    return 0;
}

static int check_elf(const char *path, bool is_called, enum program_kind *kind, struct error *error)
{
    struct module *module;
    int code = module_open(&module, path, error);
    if (code)
        return code;
    if (module->interpreter && access(module->interpreter, X_OK))
        code = error_set(error, -ENOENT,
                         "%s needs the loader %s, which is missing: install the C library that it "
                         "was built for",
                         path, module->interpreter);
    else
        code = requirements_check(harness_has_shadow_memory(module), error);
    *kind = harness_kind(module, is_called);
    module_close(module);
    return code;
}

static int check_format(const char *path, int depth, bool is_called, enum program_kind *kind,
                        struct error *error)
{
    char head[256] = "";
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, head, sizeof head - 1) < 0)
        return error_system(error, "cannot read the target %s", path);
    if (memcmp(head, ELFMAG, SELFMAG) == 0)
        return check_elf(path, is_called, kind, error);
    if (memcmp(head, "#!", 2) != 0 || depth == SCRIPT_DEPTH_LIMIT)
        return error_set(error, -ENOEXEC,
                         "%s is neither an x86-64 Linux (ELF) program nor a script that starts "
                         "with #!: name one that is",
                         path);
    char *interpreter = head + 2 + strspn(head + 2, " \t");
    interpreter[strcspn(interpreter, " \t\n")] = '\0';
    if (!is_program(interpreter))
        return error_set(error, -ENOENT, "%s needs the interpreter %s, which is missing: %s", path,
                         interpreter,
                         strchr(interpreter, '\r') ? "remove the script's CRLF line endings"
                                                   : "install it, or correct the #! line");
    return check_format(interpreter, depth + 1, false, &(enum program_kind){0}, error);
}

/* libFuzzer would turn crashes into an exit code, and start a timer and a thread. */
static const char *const libfuzzer_flags[] = {
    "-handle_segv=0", "-handle_bus=0", "-handle_abrt=0",  "-handle_ill=0",   "-handle_fpe=0",
    "-handle_xfsz=0", "-timeout=0",    "-rss_limit_mb=0", "-detect_leaks=0",
};

static bool undoes_libfuzzer_flag(const char *word)
{
    for (size_t i = 0; i < COUNT_OF(libfuzzer_flags); i++)
        if (strncmp(word, libfuzzer_flags[i], strcspn(libfuzzer_flags[i], "=") + 1) == 0)
            return true;
    return false;
}

static void add_arguments(struct command *command, const struct target *target,
                          enum program_kind kind)
{
    bool is_libfuzzer = kind == PROGRAM_LIBFUZZER;
    const char *name = kind == PROGRAM_LIBRARY ? command->program : target->argv[0];
    array_push(&command->arguments, alloc_format("%s", name));
    for (size_t i = 0; is_libfuzzer && i < COUNT_OF(libfuzzer_flags); i++)
        array_push(&command->arguments, alloc_format("%s", libfuzzer_flags[i]));
    bool names_input = target->input_file != NULL;
    for (const char *const *word = target->argv + 1; *word; word++) {
        if (!is_libfuzzer || !undoes_libfuzzer_flag(*word))
            array_push(&command->arguments, alloc_format("%s", *word));
        names_input |= strstr(*word, "@@") != NULL;
    }
    /* Without a file, a harness would start fuzzing by itself. */
    bool needs_file = is_libfuzzer || kind == PROGRAM_AFL_DRIVER;
    if (needs_file && !names_input)
        array_push(&command->arguments, alloc_format("@@"));
    command->reads_stdin = !needs_file && !names_input;
}

static char **find_variable(const string_list *environment, const char *name)
{
    size_t length = strcspn(name, "=");
    array_each (entry, environment)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return entry;
    return NULL;
}

/* Takes over `entry`. */
static void set_variable(string_list *environment, char *entry)
{
    char **old = find_variable(environment, entry);
    if (old) {
        free(*old);
        *old = entry;
    } else {
        array_push(environment, entry);
    }
}

static void set_sanitizer_options(string_list *environment, const struct target *target)
{
    const char *own[SANITIZER_VARIABLES];
    char *entries[SANITIZER_VARIABLES];
    for (size_t i = 0; i < SANITIZER_VARIABLES; i++) {
        char **entry = find_variable(environment, sanitizer_variables[i]);
        own[i] = entry ? strchr(*entry, '=') + 1 : "";
    }
    for (size_t i = 0; i < SANITIZER_VARIABLES; i++)
        entries[i] = sanitizer_options_entry(i, own, target);
    for (size_t i = 0; i < SANITIZER_VARIABLES; i++)
        set_variable(environment, entries[i]);
}

static void add_environment(string_list *environment, const struct target *target)
{
    for (char **entry = environ; *entry; entry++)
        array_push(environment, alloc_format("%s", *entry));
    /* A backtrace makes a panic a thousand times slower, and reports have their own. */
    if (find_variable(environment, "RUST_BACKTRACE"))
        set_variable(environment, alloc_format("RUST_BACKTRACE=0"));
    /* A Go panic would otherwise be exit code 2. */
    set_variable(environment, alloc_format("GOTRACEBACK=crash"));
    for (const char *const *entry = target->environment; entry && *entry; entry++)
        set_variable(environment, alloc_format("%s", *entry));
    set_sanitizer_options(environment, target);
    for (size_t i = 0; (target->allocator || target->unpooled) && i < POOL_COUNT; i++)
        set_variable(environment, alloc_format("%s", pools[i].setting));
    /* Symbols bound before the snapshot are not bound again in every run. */
    if (!find_variable(environment, "LD_BIND_LAZY"))
        set_variable(environment, alloc_format("LD_BIND_NOW=1"));
}

/* Run the library at `command->program` in the host. */
static void use_host(struct command *command, const struct pins *pins)
{
    const struct pin *pin = pins ? pins_find(pins, command->program) : NULL;
    struct module *library = NULL;
    module_open(&library, pin ? pin->content : command->program, &(struct error){0});
    AUTO_FREE char *sanitizer = library ? libraries_sanitizer(library) : NULL;
    module_close(library);
    char **others = find_variable(&command->environment, "LD_PRELOAD");
    if (sanitizer && !(others && strstr(*others, "san")))
        set_variable(&command->environment, alloc_format("LD_PRELOAD=%s:%s", sanitizer,
                                                         others ? strchr(*others, '=') + 1 : ""));
    free(command->program);
    command->program = alloc_format("/proc/self/fd/%d", SANDBOX_HOST_FD);
    command->is_hosted = true;
}

/* A build is examined only once, since its files may be anything later. */
int command_examine(const struct target *target, char **program, enum program_kind *kind,
                    struct error *error)
{
    struct build *build = target->build;
    *kind = PROGRAM_ORDINARY;
    if (build && build->program) {
        *program = alloc_format("%s", build->program);
        *kind = build->kind;
        return 0;
    }
    int code = find_program(program, target->argv[0], error);
    if (code)
        return code;
    code = check_format(*program, 0, target->entry != NULL, kind, error);
    if (*kind != PROGRAM_LIBRARY && access(*program, X_OK))
        return error_set(error, -EACCES,
                         "the target %s is not executable: chmod +x it, or move it off a noexec "
                         "file system",
                         target->argv[0]);
    if (!code && build && pins_keep(&build->pins, *program)) {
        build->program = alloc_format("%s", *program);
        build->kind = *kind;
    }
    return code;
}

bool command_any_module(const struct target *target, const struct program *program,
                        bool (*test)(const struct module *module))
{
    for (uint32_t i = 0; i < program_module_count(program); i++)
        if (test(program_module(program, i)))
            return true;
    AUTO_FREE char *path = NULL;
    struct module *module = NULL;
    if (command_examine(target, &path, &(enum program_kind){0}, &(struct error){0}))
        return false;
    const struct pin *pin = target_pins(target) ? pins_find(target_pins(target), path) : NULL;
    module_open(&module, pin ? pin->content : path, &(struct error){0});
    bool passes = module && test(module);
    module_close(module);
    return passes;
}

int command_prepare(struct command *command, const struct target *target, struct error *error)
{
    *command = (struct command){0};
    enum program_kind kind;
    int code = command_examine(target, &command->program, &kind, error);
    if (code)
        return code;
    add_arguments(command, target, kind);
    add_environment(&command->environment, target);
    if (kind == PROGRAM_LIBRARY)
        use_host(command, target_pins(target));
    return 0;
}

void string_list_free(string_list *list)
{
    array_each (string, list)
        free(*string);
    array_free(list);
}

void command_free(struct command *command)
{
    free(command->program);
    string_list_free(&command->arguments);
    string_list_free(&command->environment);
}
