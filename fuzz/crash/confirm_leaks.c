#include "fuzz/crash/confirm_leaks.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "forkserver/caller/table.h"
#include "forkserver/tracee.h"
#include "fuzz/crash/dialogue.h"
#include "fuzz/crash/leak_sanitizer.h"
#include "fuzz/crash/leak_scan.h"
#include "fuzz/crash/origin_group.h"
#include "fuzz/crash/own_code.h"
#include "fuzz/run/chances.h"
#include "util/alloc.h"
#include "util/table.h"

#define WATCH_SLOT 1
/* Stacks are taken for so many leaks, and for fewer that have one caller and one size. */
#define STACK_LIMIT 64
#define ALIKE_LIMIT 4

struct thread_state {
    pid_t thread;
    struct user_regs_struct registers; /* at its last stop */
};

struct search {
    struct plain plain;
    const struct crash_setup *setup;

    ARRAY(struct thread_state) threads;
    bool has_begun;
    uint64_t first_page;
    leak_list leaks;
    size_t program; /* which of the run's programs has them */

    size_t next;           /* the leak whose allocation is awaited */
    struct table watchers; /* by thread: 1 + the leak that it watches for */
    struct crash *records;
};

static size_t program_of(const struct search *search, pid_t thread)
{
    const pid_list *programs = &search->plain.programs;
    pid_t process = tracee_process(thread);
    size_t index = programs->count;
    while (index-- && programs->items[index] != process)
        continue;
    return index;
}

/* Shells and the like around the target are not in question, and nor are forks. */
static bool is_target(const struct search *search, pid_t thread)
{
    const struct snapshot_point *point = &search->plain.point;
    AUTO_FREE char *path = tracee_program(thread);
    return program_of(search, thread) != SIZE_MAX &&
           (!wrapper_is_spared(path) || wrapper_set_has(&point->parsers, path) ||
            (!point->spares_image && strcmp(path, point->image) == 0));
}

/* Add the registers of the other threads. Those of one that is at work are not known. */
static bool add_others(const struct search *search, pid_t thread,
                       struct user_regs_struct *registers, size_t *count)
{
    pid_t process = tracee_process(thread);
    array_each (state, &search->threads) {
        if (state->thread == thread || !tracee_is_thread_of(process, state->thread))
            continue;
        if (tracee_state(state->thread) == 'R')
            return false;
        registers[(*count)++] = state->registers;
    }
    return true;
}

/* Once main() has returned, the frames of exit() lie where its own did, and hold what is left of
 * them. Returns where they end, or 0 if the program has called exit() itself. */
static uint64_t end_of_exit(const struct stack *stack, uint64_t top)
{
    const frame_list *frames = &stack->frames;
    size_t i = 0;
    while (i + 1 < frames->count && !frame_is_own(&frames->items[i]) &&
           strcmp(frames->items[i].symbol ?: "", "exit") != 0)
        i++;
    if (i + 1 >= frames->count || frame_is_own(&frames->items[i]) ||
        frame_is_own(&frames->items[i + 1]))
        return 0;
    for (uint64_t slot = top; slot < top + 64 * KIB; slot += sizeof slot)
        if (stack_word(stack, slot) == frames->items[i + 1].pc)
            return slot;
    return 0;
}

static void scan(struct search *search, pid_t thread, bool is_caller)
{
    AUTO_FREE struct user_regs_struct *registers =
        alloc_zeroed(search->threads.count + 1, sizeof *registers);
    size_t count = 0;
    if (!add_others(search, thread, registers, &count))
        return;
    struct user_regs_struct own = tracee_registers(thread);
    struct stack stack;
    stack_open(&stack, search->setup->program, thread);
    stack_unwind(&stack, &own);
    uint64_t end = is_caller ? own.rsp : end_of_exit(&stack, own.rsp);
    if (!end)
        registers[count++] = own;
    struct leak_roots roots = {{(const uint8_t *)registers, count * sizeof own},
                               end ?: own.rsp - RED_ZONE,
                               search->first_page};
    leak_scan(&search->leaks, &stack, &roots);
    search->program = program_of(search, thread);
    stack_close(&stack);
}

static void note_registers(struct search *search, pid_t thread)
{
    struct thread_state now = {thread, tracee_registers(thread)};
    array_each (state, &search->threads)
        if (state->thread == thread) {
            *state = now;
            return;
        }
    array_push(&search->threads, now);
}

static bool await_exit(void *context, const struct tracee_stop *stop)
{
    struct search *search = context;
    pid_t thread = stop->tracee->tid;
    note_registers(search, thread);
    if (!search->plain.has_input || stop->event != TRACEE_SYSCALL)
        return false;
    /* What a harness has allocated before the call is no leak of this input's. */
    if (!search->has_begun && search->plain.route->kind == ROUTE_FUNCTION)
        search->first_page =
            tracee_word(thread, ARENA_ADDRESS + offsetof(struct arena, pages_used));
    search->has_begun = true;
    if (stop->call.number == SYS_exit_group && !search->leaks.count && is_target(search, thread))
        scan(search, thread, stop->call.argument[2] == CALLER_MARK);
    return false;
}

static void watch_next(struct search *search, pid_t thread)
{
    uint64_t *watched = table_slot(&search->watchers, (uint64_t)thread);
    if (*watched == search->next + 1 || program_of(search, thread) != search->program)
        return;
    *watched = search->next + 1;
    uint64_t address = 0;
    if (search->next < search->leaks.count)
        address = ARENA_ADDRESS + offsetof(struct arena, blocks) +
                  search->leaks.items[search->next].page * sizeof(struct arena_block) +
                  offsetof(struct arena_block, state);
    plain_set_watchpoint(thread, WATCH_SLOT, address);
}

static bool await_blocks(void *context, const struct tracee_stop *stop)
{
    struct search *search = context;
    stop->tracee->syscalls = true;
    if (stop->event == TRACEE_EXEC)
        *table_slot(&search->watchers, (uint64_t)stop->tracee->tid) = 0;
    watch_next(search, stop->tracee->tid);
    return false;
}

static void record(struct search *search, const struct leak *leak, pid_t thread,
                   const struct user_regs_struct *registers)
{
    struct crash *crash = alloc_zeroed(1, sizeof *crash);
    crash->moment.registers = *registers;
    crash->block = leak->block;
    crash->address = leak->block.start;
    crash->allocator = ALLOCATOR_CHECKING;
    stack_open(&crash->stack, search->setup->program, thread);
    stack_unwind(&crash->stack, registers);
    frame_list *frames = &crash->stack.frames;
    array_each (frame, frames)
        if (crash->allocation.count || frame->pc == leak->block.allocated_by)
            array_push(&crash->allocation, *frame);
    frames->count = 0;
    array_each (frame, &crash->allocation)
        array_push(frames, *frame);
    crash->explanation = alloc_format(
        "nothing points to this block at the end; %" PRIu64 " bytes in %" PRIu64 " block%s lost",
        leak->size, leak->blocks, leak->blocks == 1 ? " are" : "s are");
    crash_append(&search->records, crash);
}

/* It is the lost block only if this run has gone as the first did. */
static void take_block(void *context, pid_t thread, const struct user_regs_struct *registers)
{
    struct search *search = context;
    if (search->next < search->leaks.count &&
        table_get(&search->watchers, (uint64_t)thread) == search->next + 1) {
        const struct leak *leak = &search->leaks.items[search->next++];
        struct arena_block block = {0};
        tracee_read(thread,
                    ARENA_ADDRESS + offsetof(struct arena, blocks) + leak->page * sizeof block,
                    &block, sizeof block);
        if (block.start == leak->block.start && block.size == leak->block.size)
            record(search, leak, thread, registers);
    }
    watch_next(search, thread);
}

static void thin_out(leak_list *leaks)
{
    struct table alike = {0};
    size_t count = 0;
    array_each (leak, leaks)
        if ((*table_slot(&alike, leak->block.allocated_by << 16 ^ leak->block.size))++ <
                ALIKE_LIMIT &&
            count < STACK_LIMIT)
            leaks->items[count++] = *leak;
    leaks->count = count;
    table_free(&alike);
}

static int run(struct search *search, const struct plain_observer *observer, uint64_t chance,
               const struct snapshot_point *point, struct bytes input, struct error *error)
{
    const struct crash_setup *setup = search->setup;
    struct target target = *setup->target;
    target.allocator = ALLOCATOR_CHECKING;
    target.show_output = false;
    struct plain_options options = {.target = &target,
                                    .timeout_ns = setup->timeout_ns + NS_PER_SECOND,
                                    .stop = setup->stop,
                                    .observer = observer,
                                    .chance = chance,
                                    .point = point};
    int code = plain_start(&search->plain, &options, input, error);
    code = code ? code : plain_wait(&search->plain, error);
    for (struct crash *crash = search->records; crash; crash = crash->later) {
        crash->result.ns = search->plain.result.ns;
        crash->errors = alloc_format("%s", search->plain.errors);
        crash->conversation = dialogue_record(&search->plain);
    }
    plain_stop(&search->plain);
    return code;
}

/* Both runs have to allocate alike, so they never have the real clock. */
static int find_leaks(struct search *search, uint64_t chance, struct bytes input,
                      struct error *error)
{
    chance = chance != CHANCE_REAL ? chance : chances_draw(&(struct rng){0});
    int code = run(search, &(struct plain_observer){search, .stops = await_exit}, chance,
                   search->setup->point, input, error);
    if (code || !search->leaks.count || search->plain.result.outcome != OUTCOME_EXIT)
        return code == -ENODATA ? 0 : code;
    thin_out(&search->leaks);
    struct snapshot_point point = search->plain.point;
    return run(search,
               &(struct plain_observer){search, .breaks = take_block, .stops = await_blocks},
               chance, &point, input, error);
}

int confirm_leaks(struct crash **found, const struct crash_setup *setup, uint64_t chance,
                  struct bytes input, struct error *error)
{
    AUTO_FREE struct search *search = alloc_zeroed(1, sizeof *search);
    search->setup = setup;
    int code = leak_sanitizer_is_in(setup)
                   ? leak_sanitizer_run(&search->records, setup, input, error)
                   : find_leaks(search, chance, input, error);
    for (int count = 0; search->records;) {
        struct crash *crash = crash_take_first(&search->records);
        crash->chance = chance;
        if (!code && count < ORIGINS_PER_INPUT && origin_group(crash, CHECK_LEAK, false, *found)) {
            crash_append(found, crash);
            count++;
        } else {
            crash_free(crash);
        }
    }
    array_free(&search->threads);
    array_free(&search->leaks);
    table_free(&search->watchers);
    return code;
}
