#include "forkserver/command.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "forkserver/requirements.h"
#include "props/module.h"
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

static int find_program(struct command *command, const char *name, struct error *error)
{
    command->program = strchr(name, '/') ? alloc_format("%s", name) : command_search_path(name);
    if (!command->program && access(name, F_OK) == 0)
        return error_set(error, -ENOENT,
                         "the target %s is not found on PATH: write ./%s for the one here", name,
                         name);
    bool missing = !command->program || access(command->program, F_OK);
    if (missing && strstr(name, " @@"))
        return error_set(error, -ENOENT,
                         "no program is named '%s': leave out the quotes around the target and its "
                         "arguments",
                         name);
    if (missing && name[strcspn(name, "=/")] == '=')
        return error_set(error, -ENOENT,
                         "the target %s is no program: to set a variable, write 'env' before it",
                         name);
    if (!command->program)
        return error_set(error, -ENOENT,
                         "the target %s is not found on PATH: install it, or give its path", name);
    struct stat status;
    if (stat(command->program, &status)) {
        if (errno != ENOENT)
            return error_system(error, "cannot reach the target %s", name);
        return error_set(error, -ENOENT, "the target %s does not exist: check the path after --",
                         name);
    }
    if (!S_ISREG(status.st_mode))
        return error_set(error, -EACCES, "the target %s is %s: name a program after --", name,
                         S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
    if (access(command->program, X_OK))
        return error_set(error, -EACCES,
                         "the target %s is not executable: chmod +x it, or move it off a noexec "
                         "file system",
                         name);
    return 0;
}

static bool holds_text(struct bytes bytes, const char *text)
{
    return bytes.size && memmem(bytes.data, bytes.size, text, strlen(text));
}

static bool has_dynamic_name(const struct module *module, const char *part)
{
    struct bytes names = module_bytes(module, module_dynamic(module, DT_STRTAB));
    names.size = MIN(names.size, module_dynamic(module, DT_STRSZ));
    return holds_text(names, part);
}

static bool has_shadow_memory(const struct module *module)
{
    return has_dynamic_name(module, "__asan_init") || has_dynamic_name(module, "__msan_init") ||
           has_dynamic_name(module, "__tsan_init");
}

/* The whole file is searched only if it exports a sanitizer runtime, as every harness does. */
static bool is_libfuzzer_harness(const struct module *module)
{
    if (!has_dynamic_name(module, "__sanitizer_") && !has_dynamic_name(module, "LLVMFuzzer"))
        return false;
    array_each (segment, &module->segments)
        if (!segment->writable && holds_text(segment->bytes, "libFuzzer: deadly signal"))
            return true;
    return false;
}

static int check_elf(const char *path, bool *harness, struct error *error)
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
    else if (!module->entry)
        code = error_set(error, -ENOEXEC,
                         "%s is a library, not a program: name a program that uses it", path);
    else
        code = requirements_check(has_shadow_memory(module), error);
    *harness = is_libfuzzer_harness(module);
    module_close(module);
    return code;
}

static int check_format(const char *path, int depth, bool *harness, struct error *error)
{
    char head[256] = "";
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, head, sizeof head - 1) < 0)
        return error_system(error, "cannot read the target %s", path);
    if (memcmp(head, ELFMAG, SELFMAG) == 0)
        return check_elf(path, harness, error);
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
    return check_format(interpreter, depth + 1, harness, error);
}

static void add_arguments(struct command *command, const struct target *target, bool harness)
{
    /* libFuzzer would turn crashes into an exit code, and start a timer and a thread. */
    static const char *const harness_flags[] = {
        "-handle_segv=0", "-handle_bus=0", "-handle_abrt=0",  "-handle_ill=0",   "-handle_fpe=0",
        "-handle_xfsz=0", "-timeout=0",    "-rss_limit_mb=0", "-detect_leaks=0",
    };
    bool names_input = target->input_file != NULL;
    for (const char *const *word = target->argv; *word; word++) {
        array_push(&command->arguments, alloc_format("%s", *word));
        names_input |= word != target->argv && strstr(*word, "@@");
        for (size_t i = 0; harness && word == target->argv && i < COUNT_OF(harness_flags); i++)
            array_push(&command->arguments, alloc_format("%s", harness_flags[i]));
    }
    /* Without a file, a harness would start fuzzing by itself. */
    if (harness && !names_input)
        array_push(&command->arguments, alloc_format("@@"));
    command->reads_stdin = !harness && !names_input;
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

/* The last mention of an option wins, so the user can change the defaults but not what it takes
 * for a report to end in a signal. LeakSanitizer cannot run under ptrace. */
static void set_sanitizer_options(string_list *environment)
{
    static const char *const names[] = {"ASAN_OPTIONS", "UBSAN_OPTIONS", "MSAN_OPTIONS",
                                        "LSAN_OPTIONS", "TSAN_OPTIONS"};
    static const char defaults[] =
        "allocator_may_return_null=1:detect_odr_violation=0:detect_stack_use_after_return=0:"
        "malloc_context_size=0:verify_asan_link_order=0:halt_on_error=1:symbolize=0:"
        "handle_segv=0:handle_sigbus=0:handle_abort=0:handle_sigfpe=0:handle_sigill=0:"
        "print_stacktrace=1";
    static const char required[] = "abort_on_error=1:detect_leaks=0:print_summary=1:"
                                   "report_error_type=1:log_path=stderr:color=never";
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char **own = find_variable(environment, names[i]);
        set_variable(environment, alloc_format("%s=%s:%s:%s", names[i], defaults,
                                               own ? strchr(*own, '=') + 1 : "", required));
    }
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
    set_sanitizer_options(environment);
    /* Symbols bound before the snapshot are not bound again in every run. */
    if (!find_variable(environment, "LD_BIND_LAZY"))
        set_variable(environment, alloc_format("LD_BIND_NOW=1"));
}

/* A build is examined only once, since its files may be anything later. */
static int examine(struct command *command, const struct target *target, bool *harness,
                   struct error *error)
{
    struct build *build = target->build;
    if (build && build->program) {
        command->program = alloc_format("%s", build->program);
        *harness = build->is_harness;
        return 0;
    }
    int code = find_program(command, target->argv[0], error);
    if (code || (code = check_format(command->program, 0, harness, error)))
        return code;
    if (build && pins_keep(&build->pins, command->program)) {
        build->program = alloc_format("%s", command->program);
        build->is_harness = *harness;
    }
    return 0;
}

int command_prepare(struct command *command, const struct target *target, struct error *error)
{
    *command = (struct command){0};
    bool harness = false;
    int code = examine(command, target, &harness, error);
    if (code)
        return code;
    add_arguments(command, target, harness);
    add_environment(&command->environment, target);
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
