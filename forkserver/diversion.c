#include "forkserver/diversion.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "forkserver/caller_setup.h"
#include "forkserver/harness.h"
#include "forkserver/injected_call.h"
#include "forkserver/tracee.h"
#include "util/alloc.h"

static const uint8_t breakpoint = 0xcc;

/* A bare address, or a harness's function, is in the command's own file. */
static struct symbol find_in(const struct diversion *diversion, const struct module *module)
{
    const char *entry = diversion->entry;
    bool is_own = strcmp(module->path, diversion->program) == 0;
    if (!entry)
        return (struct symbol){is_own ? harness_function(module) : 0};
    const char *offset = strstr(entry, "+0x");
    if (offset) {
        AUTO_FREE char *name = alloc_copy(entry, (size_t)(offset - entry));
        bool is_named =
            strcmp(name, module->name) == 0 || (module->soname && !strcmp(name, module->soname));
        return is_named ? harness_find(module, offset + 1) : (struct symbol){0};
    }
    return is_own || strncmp(entry, "0x", 2) != 0 ? harness_find(module, entry)
                                                  : (struct symbol){0};
}

static void forget_files(struct diversion *diversion)
{
    loaded_clear(&diversion->files);
    diversion->function = 0;
}

/* Look in the files that are new. The command's own goes before any other. */
static void look_for_function(struct diversion *diversion, pid_t tid)
{
    pid_t pid = tracee_process(tid);
    if (pid != diversion->examined)
        forget_files(diversion);
    diversion->examined = pid;
    size_t known = diversion->files.count;
    loaded_update(&diversion->files, tid, diversion->pins);
    for (size_t i = known; i < diversion->files.count; i++) {
        const struct loaded_file *file = &diversion->files.items[i];
        if (diversion->function && strcmp(file->module->path, diversion->program) != 0)
            continue;
        struct symbol symbol = find_in(diversion, file->module);
        if (symbol.start) {
            diversion->function = file->bias + symbol.start;
            diversion->is_resolver = symbol.is_resolver;
            diversion->found = true;
        }
    }
}

/* Other programs have other code at the same address. */
static bool has_code_of(pid_t tid, const struct trap *trap)
{
    uint8_t following[sizeof trap->following] = {0};
    tracee_read(tid, trap->address + sizeof breakpoint, following, sizeof following);
    return memcmp(following, trap->following, sizeof following) == 0;
}

static const struct trap *find_trap(const struct diversion *diversion, pid_t tid, uint64_t address)
{
    array_each (trap, &diversion->traps)
        if (trap->address == address && has_code_of(tid, trap))
            return trap;
    return NULL;
}

static void set_trap(struct diversion *diversion, pid_t tid, uint64_t address)
{
    struct trap trap = {address};
    tracee_read(tid, address + sizeof breakpoint, trap.following, sizeof trap.following);
    if (tracee_read(tid, address, &trap.covered, sizeof trap.covered) &&
        injected_patch(tid, address, &breakpoint, sizeof breakpoint) &&
        !find_trap(diversion, tid, address))
        array_push(&diversion->traps, trap);
}

static void lift_traps(const struct diversion *diversion, pid_t tid)
{
    array_each (trap, &diversion->traps)
        if (has_code_of(tid, trap))
            injected_patch(tid, trap->address, &trap->covered, sizeof trap->covered);
}

static void trap_function(struct diversion *diversion, pid_t tid)
{
    look_for_function(diversion, tid);
    if (diversion->function && !diversion->is_resolver)
        set_trap(diversion, tid, diversion->function);
}

static void trap_main(struct diversion *diversion)
{
    look_for_function(diversion, diversion->pid);
    AUTO_FREE char *program = tracee_program(diversion->pid);
    array_each (file, &diversion->files) {
        uint64_t start = strcmp(file->module->path, program) ? 0 : harness_main(file->module);
        if (start)
            set_trap(diversion, diversion->pid, file->bias + start);
    }
}

static void begin_program(struct diversion *diversion, pid_t pid)
{
    forget_files(diversion);
    if (diversion->place == DIVERT_AT_FUNCTION)
        trap_function(diversion, pid);
    else if (diversion->place == DIVERT_AT_MAIN)
        trap_main(diversion);
}

static void note_thread(struct diversion *diversion, pid_t tid)
{
    array_each (known, &diversion->threads)
        if (*known == tid)
            return;
    array_push(&diversion->threads, tid);
}

void diversion_begin(struct diversion *diversion)
{
    note_thread(diversion, diversion->pid);
    begin_program(diversion, diversion->pid);
}

static bool may_divert(const struct diversion *diversion, pid_t tid)
{
    return (diversion->entry && diversion->place == DIVERT_AT_FUNCTION) ||
           tracee_is_thread_of(diversion->pid, tid);
}

static void divert(struct diversion *diversion, pid_t tid)
{
    look_for_function(diversion, tid);
    if (diversion->place == DIVERT_AT_FUNCTION) {
        diversion->function = tracee_registers(tid).rip;
        diversion->is_resolver = false;
    }
    if (!diversion->function)
        return;
    /* The other processes will soon be on their own. */
    array_each (thread, &diversion->threads)
        lift_traps(diversion, *thread);
    /* The further arguments mean something only where the program has set them. */
    if (diversion->place != DIVERT_AT_FUNCTION) {
        struct user_regs_struct registers = tracee_registers(tid);
        registers.rdx = registers.rcx = registers.r8 = registers.r9 = 0;
        ptrace(PTRACE_SETREGS, tid, 0, &registers);
    }
    struct caller_setup setup = {
        .files = &diversion->files,
        .function = diversion->function,
        .is_resolver = diversion->is_resolver,
        .is_harness = !diversion->entry || strcmp(diversion->entry, HARNESS_FUNCTION) == 0,
        .flushes = diversion->flushes,
        .finds_leaks = diversion->finds_leaks,
        .input = diversion->input,
        .rehearsal = diversion->rehearsal,
    };
    diversion->code = caller_setup_enter(tid, &setup, &diversion->error);
    diversion->done = true;
    loaded_clear(&diversion->files);
}

/* Only the first that comes to a breakpoint is diverted. Others go on as if there were none. */
static bool take_breakpoint(struct diversion *diversion, pid_t tid)
{
    siginfo_t info = {0};
    ptrace(PTRACE_GETSIGINFO, tid, 0, &info);
    struct user_regs_struct registers = tracee_registers(tid);
    const struct trap *trap = find_trap(diversion, tid, registers.rip - sizeof breakpoint);
    bool diverts = !diversion->done && may_divert(diversion, tid);
    /* If it does start with a breakpoint, that is the program's own after the first time. */
    bool is_trap = trap && (trap->covered != breakpoint || diverts);
    bool is_host = diversion->place == DIVERT_IN_HOST && registers.rdi == HOST_MARK;
    if (info.si_code != SI_KERNEL || !(is_trap || is_host))
        return false;
    if (is_trap) {
        lift_traps(diversion, tid);
        registers.rip = trap->address;
        ptrace(PTRACE_SETREGS, tid, 0, &registers);
    }
    if (diverts)
        divert(diversion, tid);
    return true;
}

static bool has_mapped_code(pid_t tid)
{
    struct user_regs_struct registers = tracee_registers(tid);
    return registers.orig_rax == SYS_mmap && registers.rdx & PROT_EXEC && (long)registers.rax >= 0;
}

bool diversion_follow(struct diversion *diversion, pid_t tid, int status)
{
    int event = status >> 16;
    if (!event && WSTOPSIG(status) == SIGTRAP)
        return take_breakpoint(diversion, tid);
    if (diversion->done)
        return false;
    note_thread(diversion, tid);
    if (event == PTRACE_EVENT_EXEC && may_divert(diversion, tid))
        begin_program(diversion, tid);
    else if (!event && diversion->place == DIVERT_AT_FUNCTION && has_mapped_code(tid) &&
             !(diversion->function && tracee_is_thread_of(diversion->examined, tid)) &&
             may_divert(diversion, tid))
        trap_function(diversion, tid);
    return false;
}

void diversion_forget(struct diversion *diversion, pid_t tid)
{
    array_each (known, &diversion->threads)
        if (*known == tid) {
            *known = diversion->threads.items[--diversion->threads.count];
            return;
        }
}

void diversion_destroy(struct diversion *diversion)
{
    if (!diversion)
        return;
    loaded_clear(&diversion->files);
    array_free(&diversion->traps);
    array_free(&diversion->threads);
    free(diversion->program);
    free((void *)diversion->input.data);
    free(diversion);
}
