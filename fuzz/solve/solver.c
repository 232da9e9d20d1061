/* solver.c: which seeds and which comparisons are worth the solver's time. */
#include "fuzz/solve/solver.h"

#include <errno.h>
#include <string.h>
#include <xxhash.h>

#include "fuzz/run/budget.h"
#include "fuzz/solve/colour.h"
#include "fuzz/solve/puzzle.h"
#include "util/alloc.h"
#include "util/clock.h"

#define TIME_SHARE     0.04 /* of the campaign, when the solver finds nothing */
#define SHARE_LIMIT    0.35 /* and when it finds much */
#define BALANCE_LIMIT  (500.0 * NS_PER_MS)
#define CREDIT_LIMIT   200.0
#define FIND_WORTH     1.5  /* its finds have new edges more often than those of mutants do */
#define VISIT_RUNS     3000 /* a visit gets the time of so many typical runs, within these bounds */
#define VISIT_FLOOR_NS (20 * NS_PER_MS)
#define VISIT_LIMIT_NS NS_PER_SECOND
#define PADDING        48
#define PADDING_DIGITS 5   /* at its start, for a target that expects a number */
#define FREE_TRIES     2   /* of one wanted value at one site, before its chance falls */
#define FREE_SITE      192 /* and of all values at one site */
#define NEW_SITE       8
#define TASK_LIMIT     1024
#define COLOUR_RUNS    384
#define SEALED_MUTANTS 192

enum progress {
    SEED_SOLVED = 1,
    SEED_SEALED = 2, /* it has a checksum, and gets it right */
};

typedef ARRAY(struct comparison) comparison_array;

struct solver {
    struct solver_options options;
    struct trial trial;
    bool given_up;
    struct rng rng;
    struct table seeds; /* id to enum progress */
    struct table tries; /* by the keys of tasks */

    double balance; /* nanoseconds that it may spend */
    double credit;  /* finds that have not been paid for yet */
    uint64_t last_visit;
    struct budget repeats;

    comparison_array log, twin_log;
    byte_array twin, padded;
    struct mopt mopt;
    struct havoc *havoc;
};

struct solver *solver_create(const struct solver_options *options)
{
    struct solver *solver = alloc_zeroed(1, sizeof *solver);
    solver->options = *options;
    solver->trial.options = &solver->options;
    solver->rng.state = options->random_seed;
    solver->balance = BALANCE_LIMIT;
    solver->repeats = (struct budget){.percent = 2, .advance_ns = 50 * NS_PER_MS};
    solver->last_visit = clock_ns();
    mopt_init(&solver->mopt, rng_next(&solver->rng));
    solver->havoc = havoc_create(&(struct havoc_options){
        .min_size = options->min_size,
        .max_size = options->max_size,
        .random_seed = rng_next(&solver->rng),
        .dictionary = options->dictionary,
        .mopt = &solver->mopt,
    });
    return solver;
}

void solver_destroy(struct solver *solver)
{
    if (!solver)
        return;
    trial_close(&solver->trial);
    havoc_destroy(solver->havoc);
    table_free(&solver->seeds);
    table_free(&solver->tries);
    array_free(&solver->log);
    array_free(&solver->twin_log);
    array_free(&solver->twin);
    array_free(&solver->padded);
    free(solver);
}

uint64_t solver_logged_runs(const struct solver *solver)
{
    return solver->trial.logged_runs;
}

static void keep(comparison_array *copy, struct comparisons log)
{
    array_reserve(copy, log.count + 1);
    copy->count = log.count;
    if (log.count)
        memcpy(copy->items, log.items, log.count * sizeof *log.items);
}

static double chance(uint64_t tries, double free_tries)
{
    double ratio = free_tries / (double)MAX(tries, 1);
    return ratio * ratio;
}

/* No input holds an address. */
static bool compares_pointers(const struct goal *goal)
{
    return goal->record->kind == COMPARISON_INTEGER && field_is_address(goal_have(goal)) &&
           field_is_address(goal_want(goal));
}

/* Most comparisons recur in every seed. The more often one was tried in vain, the less likely
 * it is to be tried again, though less so in a repeat. In debt, the solver tries only what is new.
 */
static void consider(struct solver *solver, struct puzzle *puzzle, struct goal goal)
{
    const struct comparison *record = goal.record;
    size_t size = record->size;
    if (record->kind == COMPARISON_MEMORY)
        size = MIN(MAX(goal_wanted_string(&goal).size, 4), size);
    if ((record->kind != COMPARISON_SWITCH && memcmp(record->left, record->right, size) == 0) ||
        compares_pointers(&goal))
        return;

    struct task task = {goal, .site_key = record->site * 2 + goal.swapped};
    task.key = XXH3_64bits_withSeed(operand_want(record, goal.swapped), size, task.site_key);
    double roll = rng_unit(&solver->rng);
    if (puzzle->repeat)
        roll *= roll * roll;
    uint64_t site_tries = table_get(&solver->tries, task.site_key);
    bool in_debt = solver->balance < 0;
    if (in_debt ? site_tries >= NEW_SITE : roll >= chance(site_tries, FREE_SITE))
        return;
    uint64_t *tries = table_slot(&solver->tries, task.key);
    if (in_debt ? *tries : roll >= chance(*tries, FREE_TRIES))
        return;
    task.fresh = (*tries)++ < FREE_TRIES || puzzle->repeat;
    ++*table_slot(&solver->tries, task.site_key);
    array_push(&puzzle->tasks, task);
}

static void choose_tasks(struct solver *solver, struct puzzle *puzzle)
{
    array_each (record, &solver->log) {
        if (puzzle->tasks.count >= TASK_LIMIT)
            break;
        consider(solver, puzzle, (struct goal){record, record, false});
        if (!record->constant && record->kind != COMPARISON_SWITCH)
            consider(solver, puzzle, (struct goal){record, record, true});
    }
}

static uint64_t pass_key(const struct comparison *record)
{
    return record->site * 0x10001 ^ (uint64_t)(record->hit * 4 + record->part) << 40 ^
           (uint64_t)record->kind << 62;
}

static void pair_with_twin(struct solver *solver, struct puzzle *puzzle)
{
    keep(&solver->twin_log, trial_log(&solver->trial, trial_view(&solver->twin)));
    struct table passes = {0};
    array_each (record, &solver->twin_log)
        *table_slot(&passes, pass_key(record)) = (uintptr_t)record;
    array_each (task, &puzzle->tasks) {
        const struct comparison *record = task->goal.record;
        const struct comparison *twin = (void *)table_get(&passes, pass_key(record));
        if (twin && twin->size == record->size)
            task->goal.twin = twin;
    }
    table_free(&passes);
}

/* Give what paid its chance back, and make its value a token. */
static void learn(struct solver *solver, struct puzzle *puzzle, const struct task *task)
{
    for (size_t ticket = task->first_ticket; ticket < task->end_ticket; ticket++) {
        if (!trial_result(puzzle->trial, ticket).novel)
            continue;
        *table_slot(&solver->tries, task->key) /= 2;
        *table_slot(&solver->tries, task->site_key) /= 2;
        if (task->located && task->patch.size > 1 && task->field.encoding != ENCODING_BYTES &&
            !goal_want_varies(&task->goal))
            dictionary_add(solver->options.dictionary, TOKEN_COMPARED,
                           (struct bytes){task->patch.data, task->patch.size});
        return;
    }
}

static void work_on(struct solver *solver, struct puzzle *puzzle, struct bytes input)
{
    struct trial *trial = &solver->trial;
    trial_copy(&solver->twin, input);
    puzzle->original = trial_offer(trial, &solver->twin);

    /* Leave most of the time for what colouring is meant to serve. */
    uint64_t deadline = trial->deadline, now = trial_clock(trial);
    trial->deadline = deadline > now ? now + (deadline - now) / 3 : deadline;
    colour_input(trial, input, puzzle->original, MIN(64 + 4 * puzzle->tasks.count, COLOUR_RUNS),
                 &solver->rng, &solver->twin);
    trial->deadline = deadline;
    puzzle->sample = (struct sample){input, solver->twin.items};
    pair_with_twin(solver, puzzle);

    size_t hint = 0;
    array_each (task, &puzzle->tasks) {
        if (trial_over(trial))
            --*table_slot(&solver->tries, task->key); /* it was not tried after all */
        else
            puzzle_try(puzzle, task, &hint);
    }
    puzzle_find_seals(puzzle);
    puzzle_combine(puzzle);
    puzzle_follow(puzzle);
    array_each (task, &puzzle->tasks)
        learn(solver, puzzle, task);
}

/* Whether the padding has changed an operand. */
static bool reads_padding(struct comparisons log, const comparison_array *before)
{
    for (size_t i = 0; i < MIN(log.count, before->count); i++) {
        const struct comparison *now = &log.items[i], *then = &before->items[i];
        if (now->site != then->site)
            return false;
        size_t size = now->kind == COMPARISON_MEMORY ? 16 : now->size;
        if (memcmp(now->left, then->left, size) != 0 || memcmp(now->right, then->right, size) != 0)
            return true;
    }
    return false;
}

/* A target may compare bytes past the input's end, which trimming brings about too. No patch can
 * reach them, so then work on a longer input. The padding replaces the last `cut` bytes. */
static struct bytes pad(struct solver *solver, struct bytes input, size_t cut)
{
    byte_array *padded = &solver->padded;
    trial_copy(padded, (struct bytes){input.data, input.size - MIN(cut, input.size)});
    for (size_t i = 0; i < PADDING && padded->count < solver->trial.max_size; i++) {
        uint8_t byte = (uint8_t)rng_next(&solver->rng);
        array_push(padded, i < PADDING_DIGITS ? '1' + byte % 9 : byte | 0x80);
    }
    struct comparisons log = trial_log(&solver->trial, trial_view(padded));
    if (solver->trial.sealed || log.count != solver->log.count || !reads_padding(log, &solver->log))
        return input;
    keep(&solver->log, log);
    return trial_view(padded);
}

static void solve(struct solver *solver, struct bytes input, bool repeat)
{
    struct puzzle puzzle = {.trial = &solver->trial, .rng = &solver->rng, .repeat = repeat};
    choose_tasks(solver, &puzzle);
    if (puzzle.tasks.count)
        work_on(solver, &puzzle, input);
    array_free(&puzzle.tasks);
    table_free(&puzzle.tried);
}

/* The campaign's own mutants of such a seed all fail its checksum. */
static void mutate_sealed(struct solver *solver, struct bytes input)
{
    struct trial *trial = &solver->trial;
    size_t capacity = havoc_begin(solver->havoc, input, 0, &(struct visit){.block_limit = 128});
    for (unsigned i = 0; i < SEALED_MUTANTS && !trial_over(trial); i++) {
        struct mutation mutation;
        array_reserve(&trial->candidate, capacity + PATCH_LIMIT);
        trial->candidate.count = havoc_mutate(solver->havoc, trial->candidate.items, &mutation);
        trial_offer(trial, &trial->candidate);
    }
}

/* A new favoured seed may run up a debt. */
static bool can_afford(const struct solver *solver, const struct visit *visit, uint64_t progress)
{
    double least = !visit->favoured ? BALANCE_LIMIT / 4 : progress ? 0 : -BALANCE_LIMIT;
    return solver->balance > least;
}

/* Each find earns the time that mutants need for one, so the solver's share grows for as long as
 * it does as well as they do. */
static void accrue(struct solver *solver, double elapsed, uint64_t find_ns)
{
    double price = FIND_WORTH * (double)find_ns + 1;
    double paid = find_ns ? MIN(solver->credit * price, (SHARE_LIMIT - TIME_SHARE) * elapsed) : 0;
    solver->credit -= paid / price;
    solver->balance = MIN(solver->balance + TIME_SHARE * elapsed + paid, BALANCE_LIMIT);
}

static uint64_t allowance(const struct solver *solver, const struct visit *visit, bool first)
{
    uint64_t usual = MIN(MAX(VISIT_RUNS * visit->typical_ns, VISIT_FLOOR_NS), VISIT_LIMIT_NS);
    return first ? MAX(usual, (uint64_t)MAX(solver->balance / 2, 0)) : usual;
}

/* Fuzzing goes on without the solver if its executor fails. */
static int give_up(struct solver *solver, int code, const struct error *error)
{
    if (code == -EINTR)
        return code;
    notes_say(&solver->options.notes, "comparison solving is off: %s", error->message);
    trial_close(&solver->trial);
    solver->given_up = true;
    return 0;
}

int solver_visit(struct solver *solver, const struct visit *visit, struct bytes input,
                 struct error *error)
{
    struct trial *trial = &solver->trial;
    uint64_t now = clock_ns();
    accrue(solver, (double)(now - solver->last_visit), visit->find_ns);
    solver->last_visit = now;
    uint64_t progress = table_get(&solver->seeds, visit->seed);
    /* Going over a seed again seldom pays, and then only if little is left out. */
    bool repeat = progress && visit->favoured && budget_allows(&solver->repeats, now);
    if (solver->given_up || (progress == SEED_SOLVED && !repeat) ||
        !can_afford(solver, visit, progress))
        return 0;
    int code = trial->executor ? 0 : trial_open(trial, error);
    if (code)
        return give_up(solver, code, error);

    uint64_t started = trial_clock(trial);
    keep(&solver->log, trial_begin(trial, input, allowance(solver, visit, !progress), error));
    if (repeat) {
        size_t cut = rng_below(&solver->rng, 6); /* trimming leaves up to three idle bytes */
        solve(solver, cut > 3 ? input : pad(solver, input, cut), true);
        budget_spend(&solver->repeats, now, now + trial_clock(trial) - started);
    } else if (!progress) {
        solve(solver, pad(solver, input, 0), false);
    }
    if (trial->sealed)
        mutate_sealed(solver, input);
    trial_flush(trial);
    *table_slot(&solver->seeds, visit->seed) = SEED_SOLVED | (trial->sealed ? SEED_SEALED : 0);
    solver->balance -= (double)(trial_clock(trial) - started);
    solver->credit = MIN(solver->credit + trial->finds, CREDIT_LIMIT);
    return trial->lost ? give_up(solver, trial->code, error) : trial->code;
}
