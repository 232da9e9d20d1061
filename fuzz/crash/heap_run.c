#include "fuzz/crash/heap_run.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "forkserver/injected_call.h"
#include "forkserver/tracee.h"
#include "fuzz/crash/crash_group.h"
#include "fuzz/crash/crash_kind.h"
#include "fuzz/crash/kernel_access.h"
#include "fuzz/crash/observed_run.h"
#include "util/alloc.h"
#include "util/table.h"

#define MOST_FAULTS        20000
#define MOST_KERNEL_ERRORS 64
/* At each end of a guard page. Zeros lie between, so that a string ends. */
#define FILLED_BYTES 64
/* Of a freed block, in which pointers to others are looked for. */
#define SCANNED_BYTES (64 * KIB)

struct state {
    struct heap_run *run;
    unsigned faults, kernel_errors;
    struct table sites;      /* of the faults that have had a closer look */
    struct table blocks;     /* by start: the enum misuse that each has had */
    struct table dangling;   /* the words of the freed blocks that were used */
    ARRAY(uint64_t) written; /* guard pages that have been opened for that */
    bool has_sole_size;
};

enum misuse {
    MISUSE_NONE,
    MISUSE_READ_PAST,
    MISUSE_OTHER,
};

static void begins(struct follower *follower, pid_t thread, bool is_program)
{
    struct state *state = follower->context;
    for (int slot = 0; slot < PLAIN_BREAKPOINTS; slot++)
        if (state->run->watches[slot])
            plain_set_watchpoint(thread, slot, state->run->watches[slot]);
    state->has_sole_size &= !is_program;
    follower->wants_calls |= is_program && state->run->sole_size;
}

static bool is_filled(const struct state *state, pid_t thread, uint64_t address)
{
    uint8_t bytes[FILLED_BYTES], filled[FILLED_BYTES];
    memset(filled, state->run->filling, sizeof filled);
    return !tracee_read(thread, address, bytes, sizeof bytes) ||
           memcmp(bytes, filled, sizeof bytes) == 0;
}

/* Whatever follows a write that has gone through a guard page may be its doing. */
static bool stop_if_damaged(struct state *state, pid_t thread)
{
    array_each (page, &state->written)
        state->run->follower.is_done |=
            !is_filled(state, thread, *page) &&
            !is_filled(state, thread, *page + ARENA_PAGE - FILLED_BYTES);
    return state->run->follower.is_done;
}

static void note_dangling(struct state *state, const struct crash *crash)
{
    size_t size = MIN(crash->block.size, SCANNED_BYTES);
    AUTO_FREE uint64_t *words = alloc_zeroed(size + 1, 1);
    stack_read(&crash->stack, crash->block.start, words, size);
    for (size_t i = 0; i < size / sizeof *words; i++)
        if (arena_holds(words[i]))
            *table_slot(&state->dangling, words[i]) = 1;
}

/* One wrong size, or one stale pointer, leads to many bad accesses: to its block, and to the freed
 * ones that a freed block points to. This takes `crash` over. */
static void add_error(struct state *state, struct crash *crash)
{
    bool is_freed = crash->block.state == BLOCK_FREED;
    enum misuse misuse =
        strcmp(crash->kind, "heap-buffer-overflow-read") ? MISUSE_OTHER : MISUSE_READ_PAST;
    uint64_t *before = table_slot(&state->blocks, crash->block.start ?: crash->address);
    bool follows =
        *before >= misuse || (is_freed && table_get(&state->dangling, crash->block.start));
    *before = MAX(*before, misuse);
    if (is_freed)
        note_dangling(state, crash);
    if (follows)
        crash_free(crash);
    else
        follower_add(&state->run->follower, crash);
}

/* Returns whether it is a heap error. */
static bool examine(struct state *state, pid_t thread, const struct moment *moment)
{
    struct crash *crash = follower_catch(&state->run->follower, thread, moment);
    crash_diagnose(crash, state->run->allocator);
    if (!crash_is_finding(crash)) {
        crash_free(crash);
        return false;
    }
    crash_group(crash);
    add_error(state, crash);
    return true;
}

static struct arena_block block_before(pid_t thread, uint64_t address)
{
    const struct arena *arena = (const struct arena *)ARENA_ADDRESS;
    struct arena_block block = {0};
    uint64_t used = tracee_word(thread, (uint64_t)&arena->pages_used);
    for (uint64_t page = arena_page(address) + 1; page <= used && page-- && !block.state;)
        tracee_read(thread, (uint64_t)&arena->blocks[page], &block, sizeof block);
    return block;
}

/* A guard page is first opened only for reading, so a write faults twice. Returns whether the run
 * can go on. */
static bool open_page(struct state *state, pid_t thread, uint64_t address)
{
    uint64_t page = address / ARENA_PAGE * ARENA_PAGE;
    struct arena_block block = block_before(thread, address);
    bool is_guard = page >= arena_block_pages(&block).end;
    bool is_readable = tracee_read(thread, page, &(uint8_t){0}, 1);
    if ((!block.state && arena_page(address)) ||
        (!is_guard && (is_readable || !arena_keeps_content(&block))))
        return false;
    if (is_readable) {
        array_push(&state->written, page);
    } else if (is_guard) {
        uint8_t filled[FILLED_BYTES];
        memset(filled, state->run->filling, sizeof filled);
        injected_patch(thread, page, filled, sizeof filled);
        injected_patch(thread, page + ARENA_PAGE - sizeof filled, filled, sizeof filled);
    }
    int protection = is_guard && !is_readable ? PROT_READ : PROT_READ | PROT_WRITE;
    return !injected_call(thread,
                          (struct call){SYS_mprotect, {(long)page, ARENA_PAGE, protection}});
}

static bool take_fault(struct state *state, pid_t thread, const struct moment *moment)
{
    const struct user_regs_struct *registers = &moment->registers;
    uint64_t returns_to = tracee_word(thread, registers->rsp); /* in a function like memcpy() */
    uint64_t *seen =
        table_slot(&state->sites, (registers->rip * 31 + registers->rsp) * 31 + returns_to);
    if (!(*seen)++ && !stop_if_damaged(state, thread) && !examine(state, thread, moment))
        return false;
    state->run->follower.is_done |= ++state->faults > MOST_FAULTS ||
                                    !open_page(state, thread, (uint64_t)moment->signal.si_addr);
    return true;
}

static void take_watched(struct state *state, pid_t thread, const struct moment *moment)
{
    struct heap_run *run = state->run;
    unsigned slots = plain_slots_hit(thread);
    for (int slot = 0; slot < PLAIN_BREAKPOINTS; slot++) {
        struct crash *crash = slots & 1U << slot && run->watches[slot]
                                  ? run->watched(run, (size_t)slot, thread, moment)
                                  : NULL;
        if (crash) {
            run->watches[slot] = 0;
            add_error(state, crash);
        }
        if (slots & 1U << slot && !run->watches[slot])
            plain_set_watchpoint(thread, slot, 0);
    }
}

static bool takes_signal(struct follower *follower, pid_t thread, const struct moment *moment)
{
    struct state *state = follower->context;
    if (moment_is_watched_access(moment)) {
        take_watched(state, thread, moment);
        return true;
    }
    if (moment_is_fault(moment) && moment->signal.si_signo == SIGSEGV &&
        arena_holds((uint64_t)moment->signal.si_addr))
        return take_fault(state, thread, moment);
    uint64_t fault = tracee_word(thread, ARENA_ADDRESS + offsetof(struct arena, fault));
    if (stop_if_damaged(state, thread))
        return true;
    return moment->signal.si_signo == SIGTRAP && fault != ARENA_SOUND &&
           examine(state, thread, moment);
}

/* At a guard page the kernel stops short, so it is enough that it has come so far. Returns the
 * first byte that it should not have been given, or 0. */
static uint64_t first_bad_byte(pid_t thread, const struct kernel_access *access)
{
    struct arena_block block =
        arena_holds(access->start) ? block_before(thread, access->start) : (struct arena_block){0};
    bool starts_well = block.state != BLOCK_FREED && access->start - block.start < block.size;
    uint64_t room = starts_well ? block.start + block.size - access->start : 0;
    return block.state && access->asked > room && access->used >= room ? access->start + room : 0;
}

static void take_return(struct state *state, const struct tracee *tracee)
{
    struct moment moment = {.registers = tracee_registers(tracee->tid)};
    kernel_access_list accesses = {0};
    kernel_access_list_add(&accesses, tracee->tid, &tracee->call, (long)moment.registers.rax);
    array_each (access, &accesses) {
        uint64_t address = first_bad_byte(tracee->tid, access);
        if (!address || ++state->kernel_errors > MOST_KERNEL_ERRORS ||
            stop_if_damaged(state, tracee->tid))
            continue;
        struct crash *crash = follower_catch(&state->run->follower, tracee->tid, &moment);
        if (crash_diagnose_heap_access(crash, state->run->allocator, address, access->is_write)) {
            crash_group(crash);
            add_error(state, crash);
        } else {
            crash_free(crash);
        }
    }
    array_free(&accesses);
}

static void stops(struct follower *follower, const struct tracee_stop *stop)
{
    struct state *state = follower->context;
    struct heap_run *run = state->run;
    if (stop->event == TRACEE_SYSCALL && run->sole_size && !state->has_sole_size) {
        state->has_sole_size =
            tracee_write(stop->tracee->tid, ARENA_ADDRESS + offsetof(struct arena, sole_size),
                         &run->sole_size, sizeof run->sole_size);
        follower->wants_calls = run->follows_kernel || !state->has_sole_size;
    }
    if (stop->event == TRACEE_EXIT &&
        tracee_word(stop->tracee->tid, ARENA_ADDRESS + offsetof(struct arena, is_full)))
        run->was_full = true;
    if (stop->event == TRACEE_SYSCALL && run->follows_kernel)
        kernel_access_await(stop);
    else if (stop->event == TRACEE_RETURN && run->follows_kernel)
        take_return(state, stop->tracee);
}

int heap_run_make(struct heap_run *run, const struct crash_setup *setup, uint64_t chance,
                  struct bytes input, struct error *error)
{
    struct state state = {run};
    run->follower = (struct follower){&state, run->follows_kernel, begins, stops, takes_signal};
    int code = observed_run(&run->end, setup,
                            (struct how){run->allocator, chance, .follower = &run->follower}, input,
                            error);
    run->follower.context = NULL;
    crash_each (crash, run->follower.found)
        crash->sole_size = run->sole_size;
    table_free(&state.sites);
    table_free(&state.blocks);
    table_free(&state.dangling);
    array_free(&state.written);
    return code;
}

void heap_run_free(struct heap_run *run)
{
    crash_free(run->follower.found);
    crash_free(run->end);
    run->follower.found = run->end = NULL;
}
