#include "fuzz/crash/confirm_heap.h"

#include <string.h>

#include "forkserver/tracee.h"
#include "fuzz/crash/block_history.h"
#include "fuzz/crash/checkable.h"
#include "fuzz/crash/crash_group.h"
#include "fuzz/crash/crash_kind.h"
#include "fuzz/crash/heap_run.h"
#include "util/table.h"

/* Accesses to watched bytes that get a closer look in one run. */
#define MOST_LOOKS 64
#define MOST_SIZES 2

/* A run under the tight allocator scouts, and one under the aligned allocator proves: a fault in
 * the first may come from its alignment. What the first has found in a block's padding, the second
 * sees by a watchpoint. They fill opened guard pages differently, so a later error that both have
 * does not come from what an earlier one has read. */
struct trial {
    const struct crash_setup *setup;
    uint64_t chance;
    struct bytes input;
    bool follows_kernel;
    uint64_t sole_size; /* see struct arena */
    struct heap_run scout, proof;

    /* For each watch of the proof: the signature that the scout has found there, or 0 for a canary
     * that was found dead. */
    uint64_t expected[PLAIN_BREAKPOINTS];
    bool is_write[PLAIN_BREAKPOINTS];
    struct table looked; /* at these accesses */
};

static bool is_before_block(const struct crash *crash)
{
    return crash->block.state && crash->address < crash->block.start;
}

/* Code that knows its block to be aligned may load the whole word in which the block ends. */
static bool loads_last_word(const struct crash *crash)
{
    uint64_t offset = crash->access_start - crash->block.start;
    return !crash_is_write(crash) && crash->access_size >= sizeof(uint64_t) &&
           offset < crash->block.size && offset % crash->access_size == 0;
}

/* The byte that `tight` would have touched in an aligned block's padding, or 0. */
static uint64_t byte_in_padding(const struct crash *tight)
{
    uint64_t offset = tight->address - tight->block.start, size = tight->block.size;
    bool is_there = offset >= size && offset < ROUND_UP(size, ARENA_ALIGNMENT) &&
                    moment_is_fault(&tight->moment) && tight->moment.signal.si_signo == SIGSEGV;
    return is_there && !loads_last_word(tight)
               ? tight->address - tight->block.start % ARENA_ALIGNMENT
               : 0;
}

/* The allocator touches the byte too, string functions read past it, and in a wrapper it may belong
 * to some block. */
static struct crash *watched(struct heap_run *run, size_t slot, pid_t thread,
                             const struct moment *moment)
{
    struct trial *trial = run->context;
    uint8_t byte = ARENA_CANARY_BYTE;
    tracee_read(thread, run->watches[slot], &byte, sizeof byte);
    uint64_t returns_to = tracee_word(thread, moment->registers.rsp);
    uint64_t access = (moment->registers.rip * 31 + returns_to) * 31 + (uint64_t)thread * 4 + slot;
    if ((!trial->expected[slot] && byte == ARENA_CANARY_BYTE) || trial->looked.count > MOST_LOOKS ||
        (*table_slot(&trial->looked, access))++)
        return NULL;
    struct crash *crash = follower_catch(&run->follower, thread, moment);
    if (!crash->stack.frames.items->in_allocator &&
        crash_diagnose_heap_access(crash, run->allocator, run->watches[slot],
                                   trial->is_write[slot])) {
        crash_group(crash);
        if (!trial->expected[slot] || crash->signature == trial->expected[slot])
            return crash;
    }
    crash_free(crash);
    return NULL;
}

static int scout(struct trial *trial, enum allocator allocator, struct error *error)
{
    heap_run_free(&trial->scout);
    trial->scout = (struct heap_run){allocator, 0, trial->sole_size, trial->follows_kernel};
    return heap_run_make(&trial->scout, trial->setup, trial->chance, trial->input, error);
}

/* Also watches the canaries that the last proof has found dead, long after the fact. */
static int prove(struct trial *trial, struct error *error)
{
    struct heap_run run = {ALLOCATOR_CHECKING,    ARENA_CANARY_BYTE,  trial->sole_size,
                           trial->follows_kernel, .watched = watched, .context = trial};
    size_t count = 0;
    crash_each (dead, trial->proof.follower.found)
        if (dead->grouping == GROUP_BY_ALLOCATION && count < PLAIN_BREAKPOINTS / 2) {
            trial->expected[count] = 0;
            trial->is_write[count] = true;
            run.watches[count++] = dead->address;
        }
    crash_each (tight, trial->scout.follower.found)
        if (byte_in_padding(tight) && count < PLAIN_BREAKPOINTS) {
            trial->expected[count] = tight->signature;
            trial->is_write[count] = crash_is_write(tight);
            run.watches[count++] = byte_in_padding(tight);
        }
    int code = heap_run_make(&run, trial->setup, trial->chance, trial->input, error);
    table_free(&trial->looked);
    bool is_better = run.follower.found || !trial->proof.end;
    heap_run_free(is_better ? &trial->proof : &run);
    if (is_better)
        trial->proof = run;
    return code;
}

static bool has_dead_canary(const struct heap_run *run)
{
    crash_each (crash, run->follower.found)
        if (crash->grouping == GROUP_BY_ALLOCATION)
            return true;
    return false;
}

/* An address may come from a block, and so differ by its alignment. */
static bool end_alike(const struct heap_run *a, const struct heap_run *b)
{
    return a->end->result.outcome == b->end->result.outcome &&
           a->end->signature == b->end->signature &&
           a->end->address - b->end->address + ARENA_ALIGNMENT < 2 * ARENA_ALIGNMENT;
}

/* Whether the scout has seen an error too. A canary that it found dead was found so in the proof
 * before that was repeated. */
static bool is_scouted(const struct trial *trial, const struct crash *crash)
{
    crash_each (seen, trial->scout.follower.found)
        if (seen->signature == crash->signature ||
            (seen->grouping == GROUP_BY_ALLOCATION && crash->grouping != GROUP_BY_ALLOCATION &&
             arena_page(seen->block.start) == arena_page(crash->block.start)))
            return true;
    return false;
}

/* A fault says more than a watchpoint, which stops a thread only after the access. */
static struct crash *best_record(struct trial *trial, struct crash *proven)
{
    struct crash **scouted = &trial->scout.follower.found;
    if (!moment_is_watched_access(&proven->moment) ||
        !crash_bring_forward(scouted, proven->signature))
        return proven;
    crash_free(proven);
    return crash_take_first(scouted);
}

static void take_proven(struct trial *trial, struct crash **errors)
{
    while (trial->proof.follower.found) {
        struct crash *crash = crash_take_first(&trial->proof.follower.found);
        if (!*errors || (is_scouted(trial, crash) && crash->grouping != GROUP_BY_ALLOCATION))
            crash_append(errors, best_record(trial, crash));
        else
            crash_free(crash);
    }
}

static int find_errors(struct trial *trial, struct crash **errors, struct error *error)
{
    const struct heap_run *scouted = &trial->scout, *proof = &trial->proof;
    int code = scout(trial, ALLOCATOR_TIGHT, error);
    if (code || (!scouted->follower.found && scouted->end->result.outcome != OUTCOME_CRASH))
        return code;
    if ((code = prove(trial, error)) || (has_dead_canary(proof) && (code = prove(trial, error))))
        return code;
    bool has_more = proof->follower.found &&
                    (proof->follower.found->later || proof->end->result.outcome == OUTCOME_CRASH);
    if (has_more && scouted->end->result.outcome == OUTCOME_CRASH && !end_alike(scouted, proof) &&
        !is_scouted(trial, proof->follower.found))
        code = scout(trial, ALLOCATOR_CHECKING, error);
    if (!code)
        take_proven(trial, errors);
    return code;
}

static int find_errors_in_front(const struct trial *trial, struct crash **errors,
                                struct error *error)
{
    AUTO_HEAP_RUN struct heap_run run = {ALLOCATOR_FRONT, 0, trial->sole_size,
                                         trial->follows_kernel};
    int code = heap_run_make(&run, trial->setup, trial->chance, trial->input, error);
    while (run.follower.found) {
        struct crash *crash = crash_take_first(&run.follower.found);
        bool is_news = is_before_block(crash) && strstr(crash->kind, "overflow");
        crash_each (known, *errors)
            is_news &= arena_page(known->block.start) != arena_page(crash->block.start);
        if (is_news)
            crash_append_new(errors, crash);
        else
            crash_free(crash);
    }
    return code;
}

/* With no word from the fast tier, anything may be. */
static bool may_have(const struct suspects *suspects, bool (*is_so)(const struct suspect *))
{
    for (size_t i = 0; suspects && i < suspects->count; i++)
        if (is_so(&suspects->items[i]))
            return true;
    return !suspects;
}

static bool is_by_kernel(const struct suspect *suspect)
{
    return suspect->actor == ACTOR_KERNEL;
}

static bool is_underflow(const struct suspect *suspect)
{
    return suspect->kind == SUSPECT_HEAP_UNDERFLOW;
}

/* An error that ends the run, a crash that the errors have not caused, or else a run that did not
 * end. */
static struct crash *take_end(struct trial *trial, bool has_errors)
{
    struct heap_run *run = trial->proof.end ? &trial->proof : &trial->scout;
    enum outcome outcome = run->end->result.outcome;
    bool is_own_bug = outcome == OUTCOME_CRASH && (has_errors || crash_is_finding(run->end)) &&
                      trial->proof.end && end_alike(&trial->scout, &trial->proof);
    bool is_unfinished = outcome == OUTCOME_TIMEOUT || outcome == OUTCOME_LIMIT;
    return is_own_bug || (is_unfinished && !has_errors) ? crash_take_first(&run->end) : NULL;
}

/* Add to `*errors`, and set `*is_partial` if some may have been missed. */
static int hold_trial(struct trial trial, struct crash **errors, bool *is_partial,
                      struct error *error)
{
    AUTO_CRASH struct crash *found = NULL;
    int code = find_errors(&trial, &found, error);
    if (!code && trial.scout.end->result.outcome != OUTCOME_TIMEOUT &&
        may_have(trial.setup->suspects, is_underflow))
        code = find_errors_in_front(&trial, &found, error);
    if (!code)
        code = block_history_add(found, trial.setup, trial.input, error);
    crash_each (crash, found)
        crash_group(crash);
    if (!code) {
        *is_partial = !found || trial.scout.was_full || trial.scout.allocator != ALLOCATOR_TIGHT;
        crash_append(&found, take_end(&trial, found));
    }
    while (found)
        crash_append_new(errors, crash_take_first(&found));
    heap_run_free(&trial.scout);
    heap_run_free(&trial.proof);
    return code;
}

static bool has_error_in_size(struct crash *errors, uint64_t size)
{
    crash_each (crash, errors)
        if (crash->block.state && crash->block.size == size)
            return true;
    return false;
}

/* A program may have more blocks than can be guarded, or be too slow with them all, or need their
 * alignment. Then only those of a suspect's size are. */
static int try_sizes(struct trial trial, struct crash **errors, struct error *error)
{
    const struct suspects *suspects = trial.setup->suspects;
    struct table tried = {0};
    int code = 0;
    for (size_t i = 0; !code && suspects && i < suspects->count && tried.count < MOST_SIZES; i++) {
        const struct suspect *suspect = &suspects->items[i];
        trial.sole_size = suspect->object_size + 1;
        if (suspect_check(suspect) == CHECK_HEAP && suspect->object &&
            !has_error_in_size(*errors, suspect->object_size) &&
            !(*table_slot(&tried, trial.sole_size))++)
            code = hold_trial(trial, errors, &(bool){false}, error);
    }
    table_free(&tried);
    return code;
}

int confirm_heap(struct crash **found, const struct crash_setup *setup, uint64_t chance,
                 struct bytes input, struct error *error)
{
    if (!crash_can_check_heap(setup->program))
        return 0;
    struct trial trial = {setup, chance, input, may_have(setup->suspects, is_by_kernel)};
    AUTO_CRASH struct crash *errors = NULL;
    bool is_partial = false;
    int code = hold_trial(trial, &errors, &is_partial, error);
    if (!code && is_partial)
        code = try_sizes(trial, &errors, error);
    /* The runs may have shown more modules. */
    while (errors && crash_can_check_heap(setup->program))
        crash_append_new(found, crash_take_first(&errors));
    return code;
}
