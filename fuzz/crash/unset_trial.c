#include "fuzz/crash/unset_trial.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "forkserver/tracee.h"
#include "fuzz/crash/dialogue.h"
#include "util/alloc.h"
#include "util/table.h"

#define CODE_SLOT  0
#define WATCH_SLOT 1
/* What each stop at the breakpoint may add to the run's time, on a busy machine. */
#define STOP_NS (NS_PER_MS / 2)

struct follower {
    struct plain plain;
    struct unset_trial *trial;
    const struct unset_suspect *suspect;
    struct program *numbering; /* in which the suspect's place lies */
    struct program *program;   /* for stacks, or NULL */
    uint8_t byte;

    enum {
        COUNTING,  /* the repeats */
        RETURNING, /* from the allocator */
        WATCHING,
        DONE,
    } stage;
    struct table
        breakpoints;       /* by thread: where; 0 while the place is not mapped, or to be found */
    struct table watchers; /* the threads that have the watchpoint */
    uint64_t repeats;
    struct user_regs_struct entry; /* at the allocator's first instruction */
    pid_t thread;                  /* that has got the memory */
    uint64_t watched;
};

static void break_at(struct follower *follower, pid_t thread, uint64_t address)
{
    *table_slot(&follower->breakpoints, (uint64_t)thread) = address;
    plain_set_breakpoint(thread, CODE_SLOT, address);
}

static uint64_t find_place(const struct follower *follower, pid_t thread)
{
    location place = follower->suspect->event.place;
    struct layout layout = {0};
    layout_read(&layout, follower->numbering, thread, &(struct error){0});
    uint64_t found = 0;
    array_each (mapping, &layout.mappings) {
        uint64_t address = mapping->bias + location_address(place);
        if (mapping->module && mapping->module->index == location_module(place) &&
            address >= mapping->start && address < mapping->end)
            found = address;
    }
    layout_free(&layout);
    return found;
}

static void watch(struct follower *follower, pid_t thread)
{
    if (!(*table_slot(&follower->watchers, (uint64_t)thread))++)
        plain_set_watchpoint(thread, WATCH_SLOT, follower->watched);
}

static void record_origin(struct follower *follower, const struct user_regs_struct *registers,
                          uint64_t start)
{
    const struct fill_event *event = &follower->suspect->event;
    struct crash *crash = follower->trial->crash = alloc_zeroed(1, sizeof *crash);
    crash->has_address = true;
    crash->address = start + follower->suspect->from;
    if (event->site >= FILL_MALLOC)
        crash->block = (struct arena_block){
            .start = start, .size = (uint32_t)MIN(event->size, UINT32_MAX), .state = BLOCK_LIVE};
    struct stack stack;
    stack_open(&stack, follower->program, follower->thread);
    stack_unwind(&stack, registers);
    array_each (frame, &stack.frames)
        array_push(&crash->allocation, *frame);
    if (event->site >= FILL_MALLOC)
        crash->allocation.items[0] = stack_frame_at(&stack, registers->rip, false);
    stack_close(&stack);
}

/* The memory at `start` has just become the thread's. */
static void fill(struct follower *follower, const struct user_regs_struct *registers,
                 uint64_t start)
{
    const struct unset_suspect *suspect = follower->suspect;
    size_t size = suspect->to - suspect->from;
    AUTO_FREE uint8_t *bytes = memset(alloc_zeroed(size, 1), follower->byte, size);
    break_at(follower, follower->thread, 0);
    bool is_filled = tracee_write(follower->thread, start + suspect->from, bytes, size);
    follower->stage = is_filled ? WATCHING : DONE;
    follower->watched = start + suspect->to - 1;
    if (!is_filled)
        return;
    watch(follower, follower->thread);
    if (follower->program)
        record_origin(follower, registers, start);
}

static void take_place(struct follower *follower, pid_t thread,
                       const struct user_regs_struct *registers)
{
    const struct fill_event *wanted = &follower->suspect->event;
    struct fill_event event = *wanted;
    uint64_t caller = tracee_word(thread, registers->rsp);
    if (event.site >= FILL_MALLOC) {
        event.caller = fill_caller(caller);
        event.size = fill_size_asked(event.site, registers->rdi, registers->rsi, registers->rdx);
    }
    if (!fill_repeats(&event, wanted) || follower->repeats++ < follower->suspect->repeats)
        return;
    follower->thread = thread;
    if (event.site < FILL_MALLOC) {
        fill(follower, registers, registers->rsp - event.depth);
        return;
    }
    follower->stage = RETURNING;
    follower->entry = *registers;
    break_at(follower, thread, caller);
}

static void take_return(struct follower *follower, const struct user_regs_struct *registers)
{
    uint64_t block = registers->rax;
    if (follower->suspect->event.site == FILL_POSIX_MEMALIGN)
        block = (int)block ? 0 : tracee_word(follower->thread, follower->entry.rdi);
    if (registers->rsp == follower->entry.rsp + sizeof block && block)
        fill(follower, registers, block);
}

static void take_touch(struct follower *follower, pid_t thread)
{
    struct unset_trial *trial = follower->trial;
    follower->stage = DONE;
    trial->is_touched = tracee_read(thread, follower->watched, &trial->left, 1);
    if (!trial->crash)
        return;
    trial->crash->moment.registers = tracee_registers(thread);
    stack_open(&trial->crash->stack, follower->program, thread);
    stack_unwind(&trial->crash->stack, &trial->crash->moment.registers);
}

static void breaks(void *context, pid_t thread, const struct user_regs_struct *registers)
{
    struct follower *follower = context;
    bool at_code = registers->rip == table_get(&follower->breakpoints, (uint64_t)thread);
    if (at_code && follower->stage == COUNTING) {
        take_place(follower, thread, registers);
    } else if (at_code && follower->stage == RETURNING && thread == follower->thread) {
        take_return(follower, registers);
    } else if (at_code) {
        break_at(follower, thread, 0);
    } else {
        if (follower->stage == WATCHING)
            take_touch(follower, thread);
        plain_set_watchpoint(thread, WATCH_SLOT, 0);
    }
}

/* A watchpoint does not see what the kernel reads. */
static bool writes_out(const struct call *call, pid_t thread, uint64_t address)
{
    const long *argument = call->argument;
    if (call->number == SYS_write || call->number == SYS_pwrite64 || call->number == SYS_sendto)
        return address - (uint64_t)argument[1] < (uint64_t)argument[2];
    struct iovec part;
    for (long i = 0; call->number == SYS_writev && i < MIN(argument[2], UIO_MAXIOV); i++)
        if (tracee_read(thread, (uint64_t)argument[1] + (uint64_t)i * sizeof part, &part,
                        sizeof part) &&
            address - (uint64_t)part.iov_base < part.iov_len)
            return true;
    return false;
}

/* The place is looked for at a thread's first stop, and at the next after it has mapped code. */
static void follow_mappings(struct follower *follower, const struct tracee_stop *stop)
{
    pid_t thread = stop->tracee->tid;
    uint64_t sought = ~(uint64_t)thread;
    if (stop->event == TRACEE_EXEC || stop->event == TRACEE_START ||
        !table_get(&follower->breakpoints, sought))
        break_at(follower, thread, find_place(follower, thread));
    bool maps_code = stop->event == TRACEE_SYSCALL && stop->call.number == SYS_mmap &&
                     stop->call.argument[2] & PROT_EXEC;
    *table_slot(&follower->breakpoints, sought) = !maps_code;
}

static bool stops(void *context, const struct tracee_stop *stop)
{
    struct follower *follower = context;
    pid_t thread = stop->tracee->tid;
    if (follower->stage == COUNTING && follower->plain.has_input)
        follow_mappings(follower, stop);
    if (follower->stage == WATCHING && stop->event != TRACEE_EXEC &&
        (stop->event == TRACEE_START || tracee_process(thread) == tracee_process(follower->thread)))
        watch(follower, thread);
    if (follower->stage == WATCHING && stop->event == TRACEE_SYSCALL &&
        writes_out(&stop->call, thread, follower->watched))
        take_touch(follower, thread);
    return false;
}

int unset_trial_run(struct unset_trial *trial, const struct crash_setup *setup,
                    const struct fill_runs *runs, const struct unset_suspect *suspect, uint8_t byte,
                    bool records, struct bytes input, struct error *error)
{
    *trial = (struct unset_trial){.result.outcome = OUTCOME_TIMEOUT};
    AUTO_FREE struct follower *follower = alloc_zeroed(1, sizeof *follower);
    follower->trial = trial;
    follower->suspect = suspect;
    follower->numbering = runs->options.program;
    follower->program = records ? setup->program : NULL;
    follower->byte = byte;
    struct plain_observer observer = {follower, .breaks = breaks, .stops = stops};
    struct plain_options options = {
        .target = &runs->target,
        .timeout_ns = setup->timeout_ns + NS_PER_SECOND + suspect->repeats * STOP_NS,
        .stop = setup->stop,
        .observer = &observer,
        .chance = executor_chance(runs->executor),
        .point = executor_point(runs->executor),
    };
    struct plain *plain = &follower->plain;
    int code = plain_start(plain, &options, input, error);
    if (!code && !(code = plain_wait(plain, error)) && plain->comparable)
        trial->result = plain->expected;
    if (trial->crash) {
        trial->crash->errors = alloc_format("%s", plain->errors);
        trial->crash->conversation = dialogue_record(plain);
    }
    plain_stop(plain);
    table_free(&follower->breakpoints);
    table_free(&follower->watchers);
    return code;
}
