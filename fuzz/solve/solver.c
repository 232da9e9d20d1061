/* solver.c: which seeds are worth the solver's time, and the order of its steps on one. */
#include "fuzz/solve/solver.h"

#include <errno.h>

#include "fuzz/run/budget.h"
#include "fuzz/solve/chains.h"
#include "fuzz/solve/checksums.h"
#include "fuzz/solve/colour.h"
#include "fuzz/solve/direct.h"
#include "fuzz/solve/padding.h"
#include "fuzz/solve/tries.h"
#include "util/alloc.h"
#include "util/clock.h"

#define TIME_SHARE       0.04 /* of the campaign, when the solver finds nothing */
#define SHARE_LIMIT      0.35 /* and when it finds much */
#define BALANCE_LIMIT    (500.0 * NS_PER_MS)
#define CREDIT_LIMIT     200.0
#define FIND_WORTH       1.5 /* its finds have new edges more often than those of mutants do */
#define VISIT_RUNS       3000 /* a visit gets the time of so many typical runs, within these bounds */
#define VISIT_FLOOR_NS   (20 * NS_PER_MS)
#define VISIT_LIMIT_NS   NS_PER_SECOND
#define COLOUR_RUNS      384
#define CHECKSUM_MUTANTS 192
#define CUT_LIMIT        3 /* trimming may leave so many idle bytes at a seed's end */

#define QUIET_MESSAGES      64
#define QUIET_MESSAGE_LIMIT 24 /* bytes */

enum progress {
    SEED_NEW,
    SEED_SOLVED,
    SEED_HAS_CHECKSUM, /* it is solved, and has a checksum that it gets right */
};

struct solver {
    struct solver_options options;
    struct trial trial;
    bool given_up;
    struct rng rng;
    struct table seeds; /* id to enum progress */
    struct tries tries;

    double balance; /* nanoseconds that it may spend */
    double credit;  /* finds that have not been paid for yet */
    uint64_t last_visit;
    struct budget repeats;
    struct budget thorough; /* for first visits that leave nothing out */

    size_t quiet_messages;
    comparison_array log, twin_log;
    byte_array twin;
    struct padding padding;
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
    solver->thorough = (struct budget){.percent = 1, .advance_ns = 100 * NS_PER_MS};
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
    tries_free(&solver->tries);
    array_free(&solver->log);
    array_free(&solver->twin_log);
    array_free(&solver->twin);
    padding_free(&solver->padding);
    free(solver);
}

uint64_t solver_logged_runs(const struct solver *solver)
{
    return solver->trial.logged_runs;
}

static void pair_with_twin(struct solver *solver, struct seed_work *work)
{
    log_copy(&solver->twin_log, trial_log(&solver->trial, trial_view(&solver->twin)));
    struct table index = log_index(&solver->twin_log);
    array_each (task, &work->tasks) {
        const struct comparison *twin = log_counterpart(&index, task->goal.record);
        if (twin)
            task->goal.twin = twin;
    }
    table_free(&index);
}

static bool found_something(struct trial *trial, const struct task *task)
{
    for (size_t run = task->first_run; run < task->end_run; run++)
        if (trial_result(trial, run).novel)
            return true;
    return false;
}

/* A message that meets a comparison and still takes the same path may set some state without a
 * branch. That shows only with the right message after it, which is for mutants to find. */
static void keep_quiet_message(struct solver *solver, const struct seed_work *work,
                               const struct task *task)
{
    struct trial *trial = &solver->trial;
    if (!trial->spacing.is_used || !task->located || !task->fresh ||
        goal_want_varies(&task->goal) || !trial_same_path(trial, task->run, work->seed_run))
        return;
    trial_copy(&trial->candidate, work->sample.input);
    trial_patch(&trial->candidate, &task->patch);
    struct bytes text =
        spacing_text_at(&trial->spacing, trial_view(&trial->candidate), task->patch.offset);
    if (text.size <= QUIET_MESSAGE_LIMIT && solver->quiet_messages++ < QUIET_MESSAGES)
        dictionary_add(solver->options.dictionary, TOKEN_COMPARED, text);
}

/* A task that found something is worth trying on other seeds, and its constant in mutants. */
static void learn_from(struct solver *solver, const struct task *task)
{
    if (!found_something(&solver->trial, task))
        return;
    tries_reward(&solver->tries, task);
    if (task->located && task->patch.size > 1 && task->field.encoding != ENCODING_BYTES &&
        !goal_want_varies(&task->goal))
        dictionary_add(solver->options.dictionary, TOKEN_COMPARED,
                       (struct bytes){task->patch.data, task->patch.size});
}

static void work_on(struct solver *solver, struct seed_work *work, struct bytes input)
{
    struct trial *trial = &solver->trial;
    work->seed_run = trial_offer_copy(trial, input);

    /* Leave most of the time for what colouring is meant to serve. */
    uint64_t deadline = trial->deadline, now = trial_clock(trial);
    trial->deadline = deadline > now ? now + (deadline - now) / 3 : deadline;
    colour_input(trial, input, work->seed_run, MIN(64 + 4 * work->tasks.count, COLOUR_RUNS),
                 &solver->rng, &solver->twin);
    trial->deadline = deadline;
    work->sample = (struct sample){input, solver->twin.items};
    pair_with_twin(solver, work);

    size_t hint = 0;
    array_each (task, &work->tasks) {
        if (trial_over(trial))
            tries_undo(&solver->tries, task);
        else
            direct_try(work, task, &hint);
    }
    checksums_find(work);
    chains_combine(work);
    chains_follow(work);
    array_each (task, &work->tasks) {
        learn_from(solver, task);
        keep_quiet_message(solver, work, task);
    }
}

/* A comparison that could not be met in one seed often can be in the next. So while there is time
 * to spare and room for them all, none is left out. In most programs that pays too little to get
 * more than a small budget. */
static enum effort effort_for(const struct solver *solver, const comparison_array *log, bool repeat)
{
    if (solver->balance < 0)
        return EFFORT_NEW_ONLY;
    bool has_time = solver->balance > BALANCE_LIMIT / 2 &&
                    (repeat || budget_allows(&solver->thorough, solver->last_visit));
    if (has_time && 2 * log->count <= TASK_LIMIT)
        return EFFORT_ALL;
    return repeat ? EFFORT_REPEAT : EFFORT_USUAL;
}

/* Whether to work on `solver->padding` instead of the seed. A first visit stays on the seed's path.
 * Repeats take turns: no padding, or padding over the last few bytes, on any path as long. */
static bool use_padding(struct solver *solver, struct bytes seed, bool repeat)
{
    struct trial *trial = &solver->trial;
    struct padding *padding = &solver->padding;
    if (trial->right_checksums || (repeat && !rng_below(&solver->rng, 3)))
        return false;
    size_t cut = repeat ? rng_below(&solver->rng, CUT_LIMIT + 1) : 0;
    struct bytes start = {seed.data, seed.size - MIN(cut, seed.size)};
    if (!padding_try(padding, trial, start, &solver->log, &solver->rng))
        return false;
    return (repeat && padding->log.count >= solver->log.count) ||
           padding_keeps_path(padding, trial, seed);
}

static void solve(struct solver *solver, struct bytes seed, bool repeat)
{
    bool padded = use_padding(solver, seed, repeat);
    const comparison_array *log = padded ? &solver->padding.log : &solver->log;
    struct seed_work work = {.trial = &solver->trial, .rng = &solver->rng};
    enum effort effort = effort_for(solver, log, repeat);
    uint64_t started = trial_clock(&solver->trial);
    tries_choose(&solver->tries, log, effort, &solver->rng, &work.tasks);
    if (work.tasks.count)
        work_on(solver, &work, padded ? trial_view(&solver->padding.input) : seed);
    if (effort == EFFORT_ALL && !repeat)
        budget_spend(&solver->thorough, solver->last_visit,
                     solver->last_visit + trial_clock(&solver->trial) - started);
    array_free(&work.tasks);
    table_free(&work.tried);
}

/* The campaign's own mutants of such a seed all fail its checksum. */
static void mutate_with_checksums(struct solver *solver, struct bytes input)
{
    struct trial *trial = &solver->trial;
    size_t capacity = havoc_begin(solver->havoc, input, 0, &(struct visit){.block_limit = 128});
    for (unsigned i = 0; i < CHECKSUM_MUTANTS && !trial_over(trial); i++) {
        struct mutation mutation;
        array_reserve(&trial->candidate, capacity + PATCH_LIMIT);
        trial->candidate.count = havoc_mutate(solver->havoc, trial->candidate.items, &mutation);
        trial_offer(trial, &trial->candidate);
    }
}

/* What the solver means to do with a seed. */
struct plan {
    bool first, repeat; /* solve it: for the first time, or again */
    bool mutate;        /* if it has a checksum */
};

/* The work that comes first needs the lowest balance, so that no other can starve it. A new
 * favoured seed may even run up a debt. Repeats seldom pay, and have a budget of their own. Any
 * seed gets them, since the favoured ones are the shortest and may show the fewest comparisons. */
static struct plan plan_visit(const struct solver *solver, const struct visit *visit, uint64_t now)
{
    enum progress progress = table_get(&solver->seeds, visit->seed);
    bool has_spare = solver->balance > BALANCE_LIMIT / 4;
    if (progress == SEED_NEW) {
        bool affordable = visit->favoured ? solver->balance > -BALANCE_LIMIT : has_spare;
        return (struct plan){.first = affordable, .mutate = affordable};
    }
    return (struct plan){
        .repeat = solver->balance > 0 && budget_allows(&solver->repeats, now),
        .mutate = has_spare && progress == SEED_HAS_CHECKSUM,
    };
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
                 uint64_t chance, struct error *error)
{
    struct trial *trial = &solver->trial;
    uint64_t now = clock_ns();
    accrue(solver, (double)(now - solver->last_visit), visit->find_ns);
    solver->last_visit = now;
    struct plan plan = plan_visit(solver, visit, now);
    if (solver->given_up || !(plan.first || plan.repeat || plan.mutate))
        return 0;
    int code = trial->executor ? 0 : trial_open(trial, chance, error);
    if (code)
        return give_up(solver, code, error);

    executor_set_chance(trial->executor, chance);
    input = spacing_begin(&trial->spacing, input);
    uint64_t started = trial_clock(trial);
    log_copy(&solver->log, trial_begin(trial, input, allowance(solver, visit, plan.first), error));
    if (plan.first || plan.repeat)
        solve(solver, input, plan.repeat);
    if (plan.repeat)
        budget_spend(&solver->repeats, now, now + trial_clock(trial) - started);
    if (plan.mutate && trial->right_checksums)
        mutate_with_checksums(solver, input);
    trial_flush(trial);
    *table_slot(&solver->seeds, visit->seed) =
        trial->right_checksums ? SEED_HAS_CHECKSUM : SEED_SOLVED;
    solver->balance -= (double)(trial_clock(trial) - started);
    solver->credit = MIN(solver->credit + trial->finds, CREDIT_LIMIT);
    return trial->executor_failed ? give_up(solver, trial->code, error) : trial->code;
}
