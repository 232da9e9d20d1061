#include "forkserver/traced_world.h"

#include <elf.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/user.h>

#include "forkserver/common/abi.h"
#include "forkserver/common/file_times.h"
#include "forkserver/common/output_hash.h"
#include "forkserver/common/wait.h"
#include "forkserver/tracee.h"
#include "util/clock.h"

#define LOADER_SIZE (192 * KIB) /* of its code, at most */
/* A library that times the counter as it loads reads it so often that traps would take seconds. */
#define TICK_BURST 512

/* A call whose end we wait for. */
struct pending_call {
    pid_t tid;
    struct user_regs_struct registers; /* as it was made */
    enum {
        CALL_WAITS,
        CALL_ASKS_TIMES, /* of a file */
        CALL_ANSWERED,   /* with `result` */
        CALL_PUT_OFF,    /* for one of ours, and to be made again */
        CALL_SLIPPED_IN, /* ours, between two of its instructions */
    } kind;
    long result;

    struct call call;

    /* For one that waits. */
    bool timed;
    struct wait wait;
    uint64_t since, started_ns;
};

static pid_t tid_of(const struct world_host *host)
{
    return ((const struct traced_world *)host)->tid;
}

static bool read_memory(const struct world_host *host, long address, void *out, size_t size)
{
    return tracee_read(tid_of(host), (uint64_t)address, out, size);
}

static bool write_memory(const struct world_host *host, long address, const void *data, size_t size)
{
    return tracee_write(tid_of(host), (uint64_t)address, data, size);
}

static uint64_t real_ns(const struct world_host *host, int clock)
{
    struct timespec now = {0};
    if (clock != CLOCK_PROCESS_CPUTIME_ID || !clock_getcpuclockid(tid_of(host), &clock))
        clock_gettime(clock, &now);
    return clock_to_ns(now);
}

void traced_world_begin(struct traced_world *traced, pid_t tid, uint64_t chance, uint64_t launched)
{
    *traced = (struct traced_world){{read_memory, write_memory, real_ns, true}};
    world_begin(&traced->world, chance, launched);
    traced_world_begin_program(traced, tid);
}

void traced_world_begin_program(struct traced_world *traced, pid_t tid)
{
    traced->tid = tid;
    if (traced->world.chance == CHANCE_REAL)
        return;
    array_push(&traced->newcomers, tid);
    long address =
        world_begin_program(&traced->world, &traced->host, (long)tracee_registers(tid).rsp);
    for (Elf64_auxv_t entry;
         read_memory(&traced->host, address, &entry, sizeof entry) && entry.a_type;
         address += sizeof entry)
        if (entry.a_type == AT_BASE)
            traced->loader = entry.a_un.a_val;
}

void traced_world_begin_run(struct traced_world *traced)
{
    world_begin_run(&traced->world, traced->world.chance);
    traced->skips_sleeps = false;
    traced->host.alone = !traced->world.had_threads;
    traced->hashes_output = true;
}

void traced_world_end(struct traced_world *traced)
{
    array_free(&traced->pending);
    array_free(&traced->newcomers);
    array_free(&traced->leavers);
}

static void await_return(struct traced_world *traced, struct tracee *tracee,
                         struct pending_call pending)
{
    pending.tid = tracee->tid;
    pending.registers = tracee_registers(tracee->tid);
    array_push(&traced->pending, pending);
    tracee->returns = true;
}

static void trap_ticks(struct traced_world *traced, struct tracee *tracee, bool on)
{
    await_return(traced, tracee, (struct pending_call){.kind = CALL_PUT_OFF});
    traced->call_site = tracee_registers(tracee->tid).rip - SYSCALL_SIZE;
    tracee_replace_call(
        tracee->tid, &(struct call){SYS_prctl, {PR_SET_TSC, on ? PR_TSC_SIGSEGV : PR_TSC_ENABLE}});
    if (!on)
        array_push(&traced->leavers, tracee->tid);
}

static bool is_in_loader(const struct traced_world *traced)
{
    return traced->loader && tracee_registers(traced->tid).rip - traced->loader < LOADER_SIZE;
}

/* glibc's malloc() asks for one word in this way. */
static void note_draw(struct traced_world *traced, const struct call *call)
{
    bool is_key = !traced->has_allocator_key && call->number == SYS_getrandom &&
                  call->argument[1] == sizeof(long) && call->argument[2] == GRND_NONBLOCK;
    traced->has_allocator_key |= is_key;
    traced->drew |= !is_key;
}

static long answer(struct traced_world *traced, const struct call *call)
{
    if (syscall_row(call->number)->use != USE_READS || call->number == SYS_mmap)
        return world_answer(&traced->world, &traced->host, call);
    struct stat file = tracee_descriptor(traced->tid, (int)call->argument[0]);
    return world_is_random_device(file.st_mode, file.st_rdev)
               ? world_read_device(&traced->world, &traced->host, call)
               : NO_ANSWER;
}

static void begin_wait(struct traced_world *traced, struct tracee *tracee, const struct call *call)
{
    struct pending_call pending = {.call = *call, .since = traced->world.elapsed};
    bool undisturbed = traced->host.alone && !traced->has_alarm && !traced->world.has_timers;
    if (!undisturbed && wait_may_block(call))
        pending.started_ns = clock_ns();
    pending.timed = wait_find(&pending.wait, &traced->world, &traced->host, call);
    if (pending.timed || pending.started_ns)
        await_return(traced, tracee, pending);
    if (!pending.timed)
        return;
    bool skip = traced->skips_sleeps && undisturbed && pending.wait.only_sleeps;
    long scratch = (long)tracee_scratch(tracee->tid);
    struct call real = wait_real_call(&pending.wait, &traced->host, call, skip, scratch);
    tracee_replace_call(tracee->tid, &real);
}

/* Returns whether it was on the list. */
static bool strike(pid_list *list, pid_t tid)
{
    array_each (listed, list)
        if (*listed == tid) {
            *listed = list->items[--list->count];
            return true;
        }
    return false;
}

/* Returns whether the call was put off. */
static bool take_call(struct traced_world *traced, struct tracee *tracee, const struct call *call)
{
    if (traced->lifter == tracee->tid) {
        traced->lifter = 0;
        return tracee->returns = true;
    }
    /* The checking allocator makes such calls where another makes none. */
    enum effect effect = syscall_effect(call);
    if (effect != EFFECT_MEMORY || traced->hashes_output)
        traced->burst = 0;
    bool starts_program = call->number == SYS_execve || call->number == SYS_execveat;
    bool real = traced->world.chance == CHANCE_REAL;
    bool is_new = traced->burst <= TICK_BURST && strike(&traced->newcomers, tracee->tid);
    if (!real && (starts_program ? !strike(&traced->leavers, tracee->tid) : is_new)) {
        trap_ticks(traced, tracee, !starts_program);
        return true;
    }
    traced->world.had_threads |= tracee_starts_thread(tracee->tid, call);
    traced->has_alarm |= effect == EFFECT_TIMERS;
    traced->host.alone &= effect != EFFECT_TASKS;
    if (traced->hashes_output)
        traced->output_hash += output_hash_of(&traced->host, call);
    if (real)
        return false;
    long result = answer(traced, call);
    /* The loader takes no notice of times, and a preloaded library may be new. */
    if (file_times_are_asked(call, syscall_row(call->number)) && !is_in_loader(traced)) {
        await_return(traced, tracee, (struct pending_call){.kind = CALL_ASKS_TIMES, .call = *call});
    } else if (result == NO_ANSWER) {
        begin_wait(traced, tracee, call);
    } else {
        note_draw(traced, call);
        /* A seccomp filter would see a call that is only skipped, and refuse it. */
        await_return(traced, tracee,
                     (struct pending_call){.kind = CALL_ANSWERED, .result = result});
        tracee_replace_call(tracee->tid, &(struct call){SYS_getpid});
    }
    return false;
}

static void finish_call(struct traced_world *traced, struct pending_call pending)
{
    struct user_regs_struct registers = pending.registers;
    if (pending.kind == CALL_PUT_OFF) {
        registers.rip -= SYSCALL_SIZE;
        registers.rax = registers.orig_rax;
    } else if (pending.kind == CALL_SLIPPED_IN) {
        array_push(&traced->newcomers, pending.tid);
    } else if (pending.kind == CALL_ANSWERED) {
        registers.rax = (unsigned long long)pending.result;
    } else {
        registers.rax = tracee_registers(pending.tid).rax;
    }
    ptrace(PTRACE_SETREGS, pending.tid, 0, &registers);
    if (pending.kind == CALL_ASKS_TIMES && !registers.rax)
        file_times_mend(&traced->world, &traced->host, &pending.call);
    bool ran_out = pending.timed && wait_finish(&pending.wait, &traced->world, &traced->host,
                                                &pending.call, (long)registers.rax);
    if (pending.started_ns && !ran_out)
        world_pass_blocked(&traced->world, pending.since, clock_ns() - pending.started_ns);
}

static void take_return(struct traced_world *traced)
{
    array_each (pending, &traced->pending) {
        if (pending->tid == traced->tid) {
            finish_call(traced, *pending);
            *pending = traced->pending.items[--traced->pending.count];
            return;
        }
    }
}

/* Let a thread that is stopped at rdtsc read the real counter until its burst ends. */
static bool lift_trap(struct traced_world *traced, struct user_regs_struct registers)
{
    uint16_t instruction = 0;
    tracee_read(traced->tid, traced->call_site, &instruction, sizeof instruction);
    if (instruction != SYSCALL_INSTRUCTION)
        return false;
    traced->lifter = traced->tid;
    array_push(&traced->pending, (struct pending_call){traced->tid, registers, CALL_SLIPPED_IN});
    registers.rip = traced->call_site;
    registers.rax = SYS_prctl;
    registers.rdi = PR_SET_TSC;
    registers.rsi = PR_TSC_ENABLE;
    return !ptrace(PTRACE_SETREGS, traced->tid, 0, &registers);
}

/* Returns whether the signal came from the trap on rdtsc. */
static bool take_fault(struct traced_world *traced)
{
    siginfo_t info = {0};
    ptrace(PTRACE_GETSIGINFO, traced->tid, 0, &info);
    struct user_regs_struct registers = tracee_registers(traced->tid);
    size_t size =
        info.si_code == SI_KERNEL ? world_tick_instruction(&traced->host, (long)registers.rip) : 0;
    if (!size)
        return false;
    traced->drew |= !is_in_loader(traced);
    bool is_starting = !traced->hashes_output;
    if (++traced->burst > TICK_BURST && is_starting && lift_trap(traced, registers))
        return true;
    uint64_t ticks = world_ticks(&traced->world, &traced->host);
    registers.rax = (uint32_t)ticks;
    registers.rdx = ticks >> 32;
    if (size == RDTSCP_SIZE)
        registers.rcx = 0;
    registers.rip += size;
    ptrace(PTRACE_SETREGS, traced->tid, 0, &registers);
    return true;
}

bool traced_world_follow(struct traced_world *traced, struct tracees *tracees,
                         const struct tracee_stop *stop)
{
    traced->tid = stop->tracee->tid;
    switch (stop->event) {
    case TRACEE_SYSCALL:
        return take_call(traced, stop->tracee, &stop->call);
    case TRACEE_RETURN:
        take_return(traced);
        return true;
    case TRACEE_SIGNAL:
        if (stop->number != SIGSEGV || !take_fault(traced))
            return false;
        tracees->signal = 0;
        return true;
    default:
        return false;
    }
}
