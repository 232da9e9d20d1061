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

/* Look in the files that are new. The command's own goes before any other. */
static void look_for_function(struct diversion *diversion, pid_t tid)
{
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

static void set_trap(struct diversion *diversion, pid_t tid, uint64_t address)
{
    if (tracee_read(tid, address, &diversion->covered, sizeof diversion->covered) &&
        injected_patch(tid, address, &breakpoint, sizeof breakpoint))
        diversion->trap = address;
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

void diversion_begin(struct diversion *diversion)
{
    loaded_clear(&diversion->files);
    diversion->function = diversion->trap = 0;
    if (diversion->place == DIVERT_AT_FUNCTION)
        trap_function(diversion, diversion->pid);
    else if (diversion->place == DIVERT_AT_MAIN)
        trap_main(diversion);
}

static void divert(struct diversion *diversion, pid_t tid)
{
    look_for_function(diversion, tid);
    if (!diversion->function)
        return;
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

/* Forks and other threads may come to the breakpoint too. They go on as if there were none. */
static bool take_breakpoint(struct diversion *diversion, pid_t tid)
{
    siginfo_t info = {0};
    ptrace(PTRACE_GETSIGINFO, tid, 0, &info);
    struct user_regs_struct registers = tracee_registers(tid);
    bool is_trap = diversion->trap && registers.rip - sizeof breakpoint == diversion->trap;
    bool is_host = diversion->place == DIVERT_IN_HOST && registers.rdi == HOST_MARK;
    if (info.si_code != SI_KERNEL || !(is_trap || is_host))
        return false;
    if (is_trap) {
        injected_patch(tid, diversion->trap, &diversion->covered, sizeof diversion->covered);
        registers.rip = diversion->trap;
        ptrace(PTRACE_SETREGS, tid, 0, &registers);
    }
    if (!diversion->done && tracee_is_thread_of(diversion->pid, tid))
        divert(diversion, tid);
    /* If it does start with a breakpoint, that is the program's own from now on. */
    if (diversion->covered == breakpoint)
        diversion->trap = 0;
    return true;
}

static bool has_mapped_code(const struct diversion *diversion, pid_t tid)
{
    struct user_regs_struct registers = tracee_registers(tid);
    return registers.orig_rax == SYS_mmap && registers.rdx & PROT_EXEC &&
           (long)registers.rax >= 0 && tracee_is_thread_of(diversion->pid, tid);
}

bool diversion_follow(struct diversion *diversion, pid_t tid, int status)
{
    int event = status >> 16;
    if (!event && WSTOPSIG(status) == SIGTRAP)
        return take_breakpoint(diversion, tid);
    if (diversion->done)
        return false;
    if (event == PTRACE_EVENT_EXEC && tid == diversion->pid)
        diversion_begin(diversion);
    else if (!event && diversion->place == DIVERT_AT_FUNCTION && !diversion->function &&
             has_mapped_code(diversion, tid))
        trap_function(diversion, tid);
    return false;
}

void diversion_destroy(struct diversion *diversion)
{
    if (!diversion)
        return;
    loaded_clear(&diversion->files);
    free(diversion->program);
    free((void *)diversion->input.data);
    free(diversion);
}
