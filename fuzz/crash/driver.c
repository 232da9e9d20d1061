#include "fuzz/crash/driver.h"

#include <elf.h>
#include <inttypes.h>
#include <string.h>

#include "forkserver/function_route.h"
#include "forkserver/harness.h"
#include "forkserver/libraries.h"
#include "fuzz/crash/frame_report.h"
#include "fuzz/crash/report_fields.h"
#include "fuzz/store/variables.h"
#include "props/module.h"
#include "util/alloc.h"
#include "util/text.h"

#define COMPILE                                                                                    \
    "cc -x c -w -D_GNU_SOURCE -include dlfcn.h -include signal.h -include stdio.h -include "       \
    "stdlib.h -include sys/mman.h"

/* A handle begins with its module's base. */
#define PREPARE                                                                                    \
    "static char *f, *data; static long size; "                                                    \
    "static void prepare(void *module) { char *name = getenv(\"FUNCTION\"); "                      \
    "long offset = module ? strtol(getenv(\"OFFSET\") ?: \"\", 0, 16) : 0; "                       \
    "f = offset ? *(char **)module + offset : name ? dlsym(RTLD_DEFAULT, name) : 0; "              \
    "FILE *in = fopen(getenv(\"INPUT\"), \"r\"); "                                                 \
    "if (!f || !in) { fputs(\"no such function or input\\n\", stderr); _Exit(127); } "             \
    "fseek(in, 0, SEEK_END); size = ftell(in); rewind(in); "                                       \
    "fread(data = malloc(size), 1, size, in); fclose(in); unsetenv(\"LD_PRELOAD\"); } "
#define CALL                                                                                       \
    "static int call(void) { ((void (*)(char *, long, long, long, long, long))f)"                  \
    "(data, size, 0, 0, 0, 0); fflush(0); _Exit(0); } "
#define IN_LIBRARY                                                                                 \
    CALL "int main(int count, char **words) { count--; words++; "                                  \
         "void *module = dlopen(realpath(*words, 0) ?: *words, RTLD_LAZY | RTLD_GLOBAL); "         \
         "if (!module) return fprintf(stderr, \"%%s\\n\", dlerror()), 127; "                       \
         "void (*initialize)(int *, char ***) = dlsym(module, \"LLVMFuzzerInitialize\"); "         \
         "if (initialize) initialize(&count, &words); prepare(%s); call(); }"
#define IN_PLACE_OF_MAIN                                                                           \
    CALL "int __libc_start_main(void *main, int count, char **words, void *a, void *b, void *c, "  \
         "void *d) { prepare(%s); return ((typeof(__libc_start_main) *)dlsym(RTLD_NEXT, "          \
         "\"__libc_start_main\"))(call, count, words, a, b, c, d); }"
/* The program's first call stops at a breakpoint, and gets other arguments. */
#define AT_FUNCTION                                                                                \
    "static char first; static void put(char byte) { void *page = (void *)((long)f & -4096); "     \
    "mprotect(page, 1, 7); first = *f; *f = byte; mprotect(page, 1, 5); } "                        \
    "static void divert(int number, siginfo_t *info, void *context) { "                            \
    "greg_t *r = ((ucontext_t *)context)->uc_mcontext.gregs; put(first); "                         \
    "r[REG_RIP] = (long)f; r[REG_RDI] = (long)data; r[REG_RSI] = size; } "                         \
    "__attribute__((constructor)) static void start(void) { prepare(%s); sigaction(SIGTRAP, "      \
    "&(struct sigaction){.sa_sigaction = divert, .sa_flags = SA_SIGINFO | SA_RESETHAND}, 0); "     \
    "put(0xcc); }"

/* What a library that was built for libFuzzer or AFL++ expects of its program. */
static void print_hooks(FILE *out, const struct module *library)
{
    static const struct {
        const char *prefix, *before, *after;
    } hooks[] = {{"__sanitizer_cov_", "void ", "(void) {}"},
                 {"__sancov_lowest_stack", "__thread long ", ";"},
                 {"__afl_prev_loc", "__thread int ", "[16];"},
                 {"__afl_area_ptr", "char map[1 << 21], *", " = map;"}};
    uint64_t start = module_dynamic(library, DT_STRTAB), size = module_dynamic(library, DT_STRSZ);
    const char *name;
    for (uint64_t at = 0; at < size && (name = module_string(library, start + at));
         at += strlen(name) + 1)
        for (size_t i = 0; i < COUNT_OF(hooks); i++)
            if (strncmp(name, hooks[i].prefix, strlen(hooks[i].prefix)) == 0 &&
                !name[strspn(name, "_abcdefghijklmnopqrstuvwxyz0123456789")])
                fprintf(out, "%s%s%s ", hooks[i].before, name, hooks[i].after);
}

static json_t *source_of(const struct module *module, const struct target *target, bool is_library,
                         bool is_elsewhere)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        abort();
    const char *handle = is_elsewhere ? "dlopen(getenv(\"MODULE\"), RTLD_LAZY)"
                         : is_library ? "module"
                                      : "dlopen(0, RTLD_LAZY)";
    if (is_library) {
        print_hooks(out, module);
        fprintf(out, PREPARE IN_LIBRARY, handle);
    } else if (target->reach_with && strcmp(target->reach_with, REACH_NOTHING) == 0) {
        fprintf(out, PREPARE IN_PLACE_OF_MAIN, handle);
    } else {
        fprintf(out, PREPARE AT_FUNCTION, handle);
    }
    fclose(out);
    return report_printable(text);
}

static void set_text(json_t *driver, const char *key, const char *text, size_t length)
{
    json_object_set_new(driver, key, report_printable(alloc_copy(text, length)));
}

/* A name is looked up when the driver runs, so that it holds for the next build too. */
static bool add_function(json_t *driver, const struct module *module, const char *entry)
{
    const char *plus = strstr(entry, "+0x");
    if (plus)
        set_text(driver, "module", entry, (size_t)(plus - entry));
    if (plus || strncmp(entry, "0x", 2) == 0) {
        const char *offset = plus ? plus + 1 : entry;
        set_text(driver, "offset", offset, strlen(offset));
        return true;
    }
    struct symbol symbol = harness_find(module, entry);
    const char *name = symbol.start && symbol.name ? symbol.name : entry;
    set_text(driver, "function", name, strlen(name));
    json_object_set_new(driver, "is_inside", json_boolean(symbol.start));
    return !strstr(name, "::");
}

json_t *driver_describe(const struct target *target, const char *path, bool is_library)
{
    struct module *module;
    if (!path || module_open(&module, path, &(struct error){0}))
        return NULL;
    json_auto_t *driver = json_pack("{sb}", "is_library", is_library);
    bool can_preload = module_dynamic(module, DT_NEEDED) != 0;
    bool exists = (is_library || can_preload) &&
                  add_function(driver, module, target->entry ?: HARNESS_FUNCTION);
    json_object_set_new(driver, "source",
                        source_of(module, target, is_library, json_object_get(driver, "module")));
    /* Clang's runtime, which has a path, is already linked into a program. */
    AUTO_FREE char *sanitizer = libraries_sanitizer(module);
    if (sanitizer && (is_library || *sanitizer != '/'))
        set_text(driver, "sanitizer", sanitizer, strlen(sanitizer));
    module_close(module);
    return exists ? json_incref(driver) : NULL;
}

char *driver_build(const json_t *driver)
{
    AUTO_FREE char *source = text_shell_word(crash_report_string(driver, "source"));
    return alloc_format("d=$(mktemp) && printf %%s %s | " COMPILE " %s -o \"$d\" - -ldl", source,
                        crash_report_flag(driver, "is_library") ? "-rdynamic" : "-shared -fPIC");
}

static void print_variable(FILE *out, const char *name, const json_t *driver, const char *key)
{
    AUTO_FREE char *value = text_shell_word(crash_report_string(driver, key));
    if (json_object_get(driver, key))
        fprintf(out, " %s=%s", name, value);
}

/* For a function that is not exported. */
static void print_lookup(FILE *out, const json_t *driver, const struct target *target)
{
    AUTO_FREE char *file = text_shell_word(target->argv[0]);
    AUTO_FREE char *name = text_shell_word(crash_report_string(driver, "function"));
    if (crash_report_flag(driver, "is_inside"))
        fprintf(out,
                " OFFSET=\"$(nm \"$(command -v %s || echo %s)\" 2> /dev/null | "
                "awk -v f=%s '$3 == f { print $1; exit }')\"",
                file, file, name);
}

static void print_preload(FILE *out, const json_t *driver, const struct target *target)
{
    const char *own = variables_find(target->environment, "LD_PRELOAD=");
    const char *sanitizer =
        own && strstr(own, "san") ? "" : crash_report_string(driver, "sanitizer");
    AUTO_FREE char *others = alloc_format("%s:%s", sanitizer, own ? strchr(own, '=') + 1 : "");
    AUTO_FREE char *word = text_shell_word(others);
    if (!crash_report_flag(driver, "is_library"))
        fprintf(out, " LD_PRELOAD=%s:\"$d\"", word);
    else if (*sanitizer)
        fprintf(out, " LD_PRELOAD=%s \"$d\"", word);
    else
        fputs(" \"$d\"", out);
}

char *driver_start(const json_t *driver, const struct target *target, const char *input)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        abort();
    fprintf(out, "env INPUT=%s", input);
    print_variable(out, "FUNCTION", driver, "function");
    print_variable(out, "MODULE", driver, "module");
    print_variable(out, "OFFSET", driver, "offset");
    print_lookup(out, driver, target);
    print_preload(out, driver, target);
    fclose(out);
    return text;
}
