#include "forkserver/caller_setup.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "forkserver/harness.h"
#include "forkserver/heap/arena.h"
#include "forkserver/injected_call.h"
#include "forkserver/tracee.h"
#include "props/runtime_code.h"
#include "props/symbols.h"
#include "util/alloc.h"
#include "util/embed.h"
#include "util/file.h"

EMBED(caller_image, "forkserver/caller/caller.bin")

#define FUNCTION_ALIGNMENT 16
#define FRAME_REACH        ((uint64_t)128)

/* The functions of one file that the caller has a use for. */
enum name {
    NAME_MALLOC,
    NAME_FREE,
    NAME_SANITIZER,
    NAME_UNPOISON,
    NAME_CHECK_HEAP,
    NAME_CHECK_LEAKS,
    NAME_FLUSH,
    NAME_REGISTER_FRAME,
    NAME_MUTATOR,
    NAME_CROSS_OVER,
    NAME_COUNT,
};
static const char *const names[NAME_COUNT] = {"malloc",
                                              "free",
                                              "__sanitizer_get_allocated_size",
                                              "__msan_unpoison",
                                              ARENA_CHECK_FUNCTION,
                                              "__lsan_do_leak_check",
                                              "fflush",
                                              "__register_frame",
                                              "LLVMFuzzerCustomMutator",
                                              "LLVMFuzzerCustomCrossOver"};

struct scan {
    pid_t tid;
    const struct loaded_file *file;
    void *found[NAME_COUNT];
};

/* libFuzzer is told of every comparison, which takes most of a harness's time. */
static bool is_coverage_hook(const struct module *module, const struct symbol *symbol)
{
    static const char *const prefixes[] = {"__sanitizer_cov_trace_", "__sanitizer_weak_hook_"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(symbol->name, prefixes[i], strlen(prefixes[i])) == 0)
            return !strstr(symbol->name, "_init") && runtime_code_holds(module, symbol->start);
    return false;
}

static void lead_to_default_mutator(const struct scan *scan, const struct symbol *symbol)
{
    struct __attribute__((packed)) {
        uint8_t opcode[3];
        uint32_t slot;
    } jump = {{0xff, 0x24, 0x25}, CALLER_TABLE + offsetof(struct caller_table, default_mutate)};
    if (symbol->size >= sizeof jump || symbol->start % FUNCTION_ALIGNMENT == 0)
        injected_patch(scan->tid, scan->file->bias + symbol->start, &jump, sizeof jump);
}

static void take_symbol(void *context, const struct symbol *symbol)
{
    static const uint8_t ret = 0xc3;
    struct scan *scan = context;
    uint64_t address = scan->file->bias + symbol->start;
    if (symbol->is_resolver)
        return;
    for (size_t i = 0; i < NAME_COUNT; i++)
        if (symbol->name[0] == names[i][0] && strcmp(symbol->name, names[i]) == 0)
            scan->found[i] = (void *)address;
    if (is_coverage_hook(scan->file->module, symbol))
        injected_patch(scan->tid, address, &ret, sizeof ret);
    else if (strcmp(symbol->name, "LLVMFuzzerMutate") == 0)
        lead_to_default_mutator(scan, symbol);
}

/* Ours takes the place of any malloc(), any other the C library's, and that the loader's. */
static int allocator_rank(const struct module *module)
{
    const char *name = module->name;
    if (strcmp(name, ARENA_LIBRARY) == 0)
        return 4;
    if (strncmp(name, "libc.", 5) == 0 || strncmp(name, "libc-", 5) == 0 ||
        strncmp(name, "ld-musl", 7) == 0)
        return 2;
    return strncmp(name, "ld-", 3) == 0 ? 1 : 3;
}

/* Also patches the files' code. */
static void find_helpers(struct caller_table *table, pid_t tid, const struct caller_setup *setup)
{
    void *first[NAME_COUNT] = {0};
    int best_rank = 0;
    array_each (file, setup->files) {
        struct scan scan = {tid, file};
        symbols_each(file->module, take_symbol, &scan);
        for (size_t i = 0; i < NAME_COUNT; i++)
            first[i] = first[i] ?: scan.found[i];
        int rank = allocator_rank(file->module);
        if (scan.found[NAME_MALLOC] && scan.found[NAME_FREE] && rank > best_rank) {
            best_rank = rank;
            table->allocate = scan.found[NAME_MALLOC];
            table->release = scan.found[NAME_FREE];
            table->is_sanitized = scan.found[NAME_SANITIZER];
        }
    }
    table->unpoison = first[NAME_UNPOISON];
    table->check_heap = first[setup->finds_leaks ? NAME_CHECK_LEAKS : NAME_CHECK_HEAP];
    table->flush = setup->flushes ? first[NAME_FLUSH] : NULL;
    table->register_frames = table->allocate ? first[NAME_REGISTER_FRAME] : NULL;
    table->mutate = first[NAME_MUTATOR];
    table->cross = first[NAME_CROSS_OVER];
}

static uint64_t thread_data_size(const struct module *module)
{
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(module->elf, i, &header); i++)
        if (header.p_type == PT_TLS)
            return ROUND_UP(header.p_memsz, MAX(header.p_align, sizeof(uint64_t)));
    return 0;
}

/* Each function that was built for libFuzzer has a branch on whether the stack has ever been so
 * deep, which is never taken once the record is 0. That is in the program's thread data, and
 * libFuzzer has just set it to the present depth. A stripped program has no name for it. */
static void stop_depth_record(pid_t tid, const struct module *program)
{
    struct user_regs_struct registers = tracee_registers(tid);
    size_t size = MIN(thread_data_size(program), MIB);
    AUTO_FREE uint64_t *words = alloc_zeroed(size + 1, 1);
    uint64_t start = registers.fs_base - size;
    tracee_read(tid, start, words, size);
    for (size_t i = 0; i < size / sizeof *words; i++)
        if (words[i] - (registers.rsp - FRAME_REACH) < 2 * FRAME_REACH)
            tracee_write(tid, start + i * sizeof *words, &(uint64_t){0}, sizeof *words);
}

static long map(pid_t tid, long address, size_t size, int protection, long file)
{
    long flags = MAP_PRIVATE | (file < 0 ? MAP_ANONYMOUS : 0) | (address ? MAP_FIXED_NOREPLACE : 0);
    return injected_call(tid,
                         (struct call){SYS_mmap, {address, (long)size, protection, flags, file}});
}

/* As a file with a name, it is not taken for code that the target has unpacked. */
static long load_code(pid_t tid)
{
    uint64_t name = tracee_scratch(tid);
    tracee_write(tid, name, CALLER_NAME, sizeof CALLER_NAME);
    long file = injected_call(tid, (struct call){SYS_memfd_create, {(long)name}});
    if (file < 0)
        return file;
    AUTO_FREE char *path = alloc_format("/proc/%d/fd/%ld", tid, file);
    AUTO_CLOSE int ours = open(path, O_WRONLY | O_CLOEXEC);
    long result = file_write_all(ours, caller_image())
                      ?: map(tid, CALLER_BASE, CALLER_CODE_SIZE, PROT_READ | PROT_EXEC, file);
    injected_call(tid, (struct call){SYS_close, {file}});
    return result;
}

/* Returns the address of the input, or -errno. */
static long load(pid_t tid, struct bytes input)
{
    const size_t table_size = sizeof(struct caller_table);
    long result = load_code(tid);
    if (result < 0 ||
        (result = map(tid, CALLER_TABLE, table_size, PROT_READ | PROT_WRITE, -1)) < 0 ||
        (result = map(tid, 0, input.size + 1, PROT_READ, -1)) < 0)
        return result;
    return injected_patch(tid, (uint64_t)result, input.data, input.size) ? result : -EFAULT;
}

int caller_setup_enter(pid_t tid, const struct caller_setup *setup, struct error *error)
{
    long input = load(tid, setup->input);
    if (input < 0)
        return error_set(error, (int)input, "cannot put code into the target at %#x: %s%s",
                         CALLER_BASE, strerror((int)-input),
                         input == -ENOMEM ? ". Raise the limit of -m" : "");
    struct caller_table table = {
        .function = (void *)setup->function,
        .is_resolver = setup->is_resolver,
        .may_reject = setup->is_harness,
        .input = {(const uint8_t *)input, setup->input.size},
        .rehearsal = setup->rehearsal,
    };
    find_helpers(&table, tid, setup);
    const struct module *program = setup->files->items[0].module;
    if (setup->is_harness && harness_mentions(program, "__sanitizer_cov_"))
        stop_depth_record(tid, program);
    tracee_write(tid, CALLER_TABLE, &table, sizeof table);
    struct user_regs_struct registers = tracee_registers(tid);
    registers.rip = CALLER_BASE;
    ptrace(PTRACE_SETREGS, tid, 0, &registers);
    return 0;
}
