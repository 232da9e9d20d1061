#include "fuzz/crash/minimizer.h"

#include <string.h>

#include "fuzz/crash/bug_trial.h"
#include "fuzz/crash/crash.h"
#include "fuzz/crash/invocation.h"
#include "fuzz/crash/reduction.h"
#include "util/alloc.h"
#include "util/clock.h"

/* Bugs take turns of this length at being minimized, so that a slow one holds up no other. */
#define TURN_NS (250 * NS_PER_MS)
/* Each turn ends with a whole run, which for a hang is long. */
#define RUNAWAY_TURN_NS (2 * NS_PER_SECOND)
/* A minimized bug that shows in so many runs in a row is steady. */
#define STEADY_RUNS 5

/* The minimizing of one bug. */
struct task {
    size_t bug;
    struct reduction reduction; /* zero until it has begun */
    struct bug_trial trial;
    bool careful;   /* haste has once led to another bug */
    bool improved;  /* the reduction's best input is not on disk yet */
    unsigned shown; /* by the minimized input */
    uint64_t spent_ns;
};

/* Only a crash is quick enough to be repeated for its steadiness. */
static bool has_work(const struct bug *bug)
{
    return !bug->minimized ||
           (bug->outcome == OUTCOME_CRASH && bug->steadiness == STEADINESS_UNKNOWN);
}

void minimizer_add(struct minimizer *minimizer, const struct bug *bug)
{
    AUTO_INVOCATION struct invocation invocation;
    if (invocation_parse(&invocation, bug->command) && has_work(bug) && !bug->fixed &&
        !bug->unproven && invocation_matches(&invocation, minimizer->known->setup.target))
        array_push(&minimizer->tasks, (struct task){(size_t)(bug - minimizer->known->list.items)});
}

void minimizer_free(struct minimizer *minimizer)
{
    array_each (task, &minimizer->tasks)
        reduction_free(&task->reduction);
    array_free(&minimizer->tasks);
}

/* Examine `input`, and return 1 if it still shows `bug`. */
static int reproduce(const struct minimizer *minimizer, const struct bug *bug, struct bytes input,
                     struct crash **crash, struct error *error)
{
    struct crash_setup setup = known_bugs_setup(minimizer->known, bug);
    int code = crash_examine(crash, &setup, input, error);
    if (!code)
        crash_bring_forward(crash, bug->current_signature);
    return code ? code : known_bugs_find(minimizer->known, *crash) == bug;
}

static int mark_steadiness(struct bug *bug, enum steadiness steadiness, struct error *error)
{
    bug->steadiness = steadiness;
    return bug_update(bug, error);
}

/* This and the next four return 1 while the task has more to do. */
static int begin_runaway(struct minimizer *minimizer, struct task *task, struct executor *executor,
                         struct bytes input, struct error *error)
{
    const struct bug *bug = &minimizer->known->list.items[task->bug];
    task->trial =
        (struct bug_trial){known_bugs_setup(minimizer->known, bug), bug->current_signature,
                           .executor = executor, .hasty = !task->careful};
    int code = bug_trial_glimpse(&task->trial, input, error);
    if (code || task->trial.glimpsed == OUTCOME_EXIT)
        return code;
    reduction_start(&task->reduction, known_bugs_setup(minimizer->known, bug).target, input);
    return 1;
}

/* A bug that is minimized already only has its runs counted. */
static int begin_crash(struct minimizer *minimizer, struct task *task, struct bytes input,
                       struct error *error)
{
    struct bug *bug = &minimizer->known->list.items[task->bug];
    AUTO_CRASH struct crash *crash = NULL;
    int same = reproduce(minimizer, bug, input, &crash, error);
    if (same < 0)
        return same;
    if (!same || (bug->minimized && crash->chance != CHANCE_REAL))
        return mark_steadiness(bug, STEADINESS_FLAKY, error);
    if (bug->minimized)
        return ++task->shown < STEADY_RUNS ? 1 : mark_steadiness(bug, STEADINESS_STEADY, error);
    reduction_start(&task->reduction, known_bugs_setup(minimizer->known, bug).target, input);
    struct crash_setup setup = known_bugs_setup(minimizer->known, bug);
    task->trial = bug_trial_make(&setup, crash);
    task->trial.hasty = !task->careful;
    return bug_trial_screen(&task->trial, input, error) ?: 1;
}

static int begin_task(struct minimizer *minimizer, struct task *task, struct executor *executor,
                      struct error *error)
{
    const struct bug *bug = &minimizer->known->list.items[task->bug];
    struct bytes input;
    if (bug_read_input(bug, &input, &(struct error){0}))
        return 0;
    int more = bug->outcome == OUTCOME_CRASH
                   ? begin_crash(minimizer, task, input, error)
                   : begin_runaway(minimizer, task, executor, input, error);
    free((void *)input.data);
    return more;
}

/* The report is made anew, so that its addresses and registers are those of the saved input. */
static int save_best(struct minimizer *minimizer, struct task *task, bool done, struct error *error)
{
    struct bug *bug = &minimizer->known->list.items[task->bug];
    AUTO_CRASH struct crash *crash = NULL;
    struct bytes best = reduction_best(&task->reduction);
    int same = task->improved ? reproduce(minimizer, bug, best, &crash, error) : 1;
    if (same > 0 && crash && crash->strayed && !task->trial.may_stray)
        same = 0;
    if (same <= 0) {
        bool again = !task->careful;
        reduction_free(&task->reduction);
        *task = (struct task){task->bug, .careful = true};
        return same ? same : again;
    }
    task->improved = false;
    bug->minimized = done;
    struct crash_setup setup = known_bugs_setup(minimizer->known, bug);
    int code = crash ? known_bugs_save(minimizer->known, bug, crash, &setup, best, error)
                     : bug_update(bug, error);
    if (done)
        reduction_free(&task->reduction);
    return code ? code : has_work(bug);
}

static int try_next(struct minimizer *minimizer, struct task *task, struct executor *executor,
                    struct error *error)
{
    if (!reduction_best(&task->reduction).data)
        return begin_task(minimizer, task, executor, error);
    struct bytes input;
    if (!reduction_next(&task->reduction, &input))
        return save_best(minimizer, task, true, error);
    task->trial.setup.stop = minimizer->known->setup.stop;
    task->trial.setup.until_ns = minimizer->known->setup.until_ns;
    task->trial.setup.screening = minimizer->known->setup.screening;
    task->trial.setup.fills = minimizer->known->setup.fills;
    task->trial.executor = task->trial.check ? NULL : executor;
    int same = bug_trial_run(&task->trial, input, error);
    if (same > 0) {
        reduction_accept(&task->reduction);
        task->improved = true;
    }
    return same < 0 ? same : 1;
}

int minimizer_step(struct minimizer *minimizer, struct executor *executor, struct error *error)
{
    struct task *tasks = minimizer->tasks.items;
    uint64_t started = clock_ns();
    int more = try_next(minimizer, tasks, executor, error);
    tasks->spent_ns += clock_ns() - started;
    bool is_crash = minimizer->known->list.items[tasks->bug].outcome == OUTCOME_CRASH;
    if (more < 0 || (more && tasks->spent_ns < (is_crash ? TURN_NS : RUNAWAY_TURN_NS)))
        return MIN(more, 0);
    if (more && tasks->improved)
        more = save_best(minimizer, tasks, false, error);
    struct task task = *tasks;
    memmove(tasks, tasks + 1, --minimizer->tasks.count * sizeof task);
    task.spent_ns = 0;
    if (more)
        array_push(&minimizer->tasks, task);
    else
        reduction_free(&task.reduction);
    return MIN(more, 0);
}

int minimizer_save(struct minimizer *minimizer, struct error *error)
{
    if (!minimizer->tasks.count || !minimizer->tasks.items->improved)
        return 0;
    int code = save_best(minimizer, minimizer->tasks.items, false, error);
    return MIN(code, 0);
}
