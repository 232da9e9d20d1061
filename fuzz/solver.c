/* solver.c: which seeds and which comparisons are worth the solver's time. */
#include "fuzz/solver.h"

#include <errno.h>
#include <string.h>
#include <xxhash.h>

#include "fuzz/colour.h"
#include "fuzz/puzzle.h"
#include "util/alloc.h"
#include "util/clock.h"

#define TIME_SHARE     0.04 /* of the campaign, when the solver finds nothing */
#define REFUND         0.9  /* of its time at most, when it does */
#define BALANCE_LIMIT  (500.0 * NS_PER_MS)
#define VISIT_NS       (250 * NS_PER_MS)
#define FREE_TRIES     2   /* of one wanted value at one site, before its chance falls */
#define FREE_SITE      192 /* and of all values at one site */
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
    uint64_t start, last_visit;
    uint32_t newest_seed;

    comparison_array log, twin_log;
    byte_array twin;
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
    solver->start = solver->last_visit = clock_ns();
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

/* Most comparisons recur in every seed. The more often one was tried in vain, the less likely
 * it is to be tried again. */
static void consider(struct solver *solver, struct puzzle *puzzle, struct goal goal)
{
    const struct comparison *record = goal.record;
    size_t size = record->size;
    if (record->kind == COMPARISON_MEMORY)
        size = MIN(MAX(goal_wanted_string(&goal).size, 4), size);
    if (record->kind != COMPARISON_SWITCH && memcmp(record->left, record->right, size) == 0)
        return;

    struct task task = {goal, .site_key = record->site * 2 + goal.swapped};
    task.key = XXH3_64bits_withSeed(operand_want(record, goal.swapped), size, task.site_key);
    double roll = rng_unit(&solver->rng);
    if (roll >= chance(table_get(&solver->tries, task.site_key), FREE_SITE))
        return;
    uint64_t *tries = table_slot(&solver->tries, task.key);
    if (roll >= chance(*tries, FREE_TRIES))
        return;
    task.fresh = (*tries)++ < FREE_TRIES;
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
    return record->site * 0x10001 ^ (uint64_t)record->hit << 40 ^ (uint64_t)record->kind << 62;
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
    uint64_t deadline = trial->deadline, now = clock_ns();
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

static void solve(struct solver *solver, struct bytes input)
{
    struct puzzle puzzle = {.trial = &solver->trial, .rng = &solver->rng};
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
    size_t capacity = havoc_begin(solver->havoc, input, &(struct visit){.block_limit = 128});
    for (unsigned i = 0; i < SEALED_MUTANTS && !trial_over(trial); i++) {
        struct mutation mutation;
        array_reserve(&trial->candidate, capacity + PATCH_LIMIT);
        trial->candidate.count = havoc_mutate(solver->havoc, trial->candidate.items, &mutation);
        trial_offer(trial, &trial->candidate);
    }
}

/* Spare time goes first to favoured seeds, then to the others, and last to going over one again. */
static bool can_afford(const struct solver *solver, const struct visit *visit, uint64_t progress)
{
    if (progress == SEED_SOLVED)
        return solver->balance >= BALANCE_LIMIT * 0.9;
    return solver->balance > (visit->favoured && !progress ? 0 : BALANCE_LIMIT / 4);
}

/* A find earns the solver twice the time that the campaign has needed for one, on average. */
static void settle(struct solver *solver, uint64_t spent)
{
    double worth = 2.0 * (double)(solver->last_visit - solver->start) / (solver->newest_seed + 1);
    double earned = MAX(worth, 10 * NS_PER_MS) * solver->trial.finds;
    solver->balance += MIN(earned, REFUND * (double)spent) - (double)spent;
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
    solver->balance += TIME_SHARE * (double)(now - solver->last_visit);
    solver->balance = MIN(solver->balance, BALANCE_LIMIT);
    solver->last_visit = now;
    solver->newest_seed = MAX(solver->newest_seed, visit->seed);
    uint64_t progress = table_get(&solver->seeds, visit->seed);
    if (solver->given_up || !can_afford(solver, visit, progress))
        return 0;
    int code = trial->executor ? 0 : trial_open(trial, error);
    if (code)
        return give_up(solver, code, error);

    now = clock_ns();
    keep(&solver->log, trial_begin(trial, input, VISIT_NS, error));
    if (progress != (SEED_SOLVED | SEED_SEALED) || !rng_below(&solver->rng, 4))
        solve(solver, input);
    if (trial->sealed)
        mutate_sealed(solver, input);
    trial_flush(trial);
    *table_slot(&solver->seeds, visit->seed) = SEED_SOLVED | (trial->sealed ? SEED_SEALED : 0);
    settle(solver, clock_ns() - now);
    return trial->lost ? give_up(solver, trial->code, error) : trial->code;
}
