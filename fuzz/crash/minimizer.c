#include "fuzz/crash/minimizer.h"

#include <string.h>

#include "fuzz/crash/bug_trial.h"
#include "fuzz/crash/crash.h"
#include "fuzz/crash/shrink.h"
#include "util/alloc.h"
#include "util/clock.h"

/* Bugs take turns of this length at being minimized, so that a slow one holds up no other. */
#define TURN_NS (250 * NS_PER_MS)

/* The minimizing of one bug. */
struct task {
    size_t bug;
    struct shrink shrink; /* zero until it has begun */
    struct bug_trial trial;
    bool careful;  /* haste has once led to another bug */
    bool improved; /* the shrink's best input is not on disk yet */
    uint64_t spent_ns;
};

void minimizer_add(struct minimizer *minimizer, size_t bug)
{
    array_push(&minimizer->tasks, (struct task){bug});
}

void minimizer_free(struct minimizer *minimizer)
{
    array_each (task, &minimizer->tasks)
        shrink_free(&task->shrink);
    array_free(&minimizer->tasks);
}

/* Examine `input`, and return 1 if it still shows `bug`. */
static int reproduce(const struct minimizer *minimizer, const struct bug *bug, struct bytes input,
                     struct crash **crash, struct error *error)
{
    struct crash_setup setup = known_bugs_setup(minimizer->known, bug);
    int code = crash_examine(crash, &setup, input, error);
    return code ? code : known_bugs_find(minimizer->known, *crash) == bug;
}

/* This and the next two return 1 while the task has more to do. */
static int begin_task(struct minimizer *minimizer, struct task *task, struct error *error)
{
    struct bug *bug = &minimizer->known->list.items[task->bug];
    int code = known_bugs_learn_signature(minimizer->known, bug, error);
    AUTO_FREE char *data = NULL;
    struct bytes input;
    if (code || !known_bugs_read_input(bug, &data, &input))
        return code;
    AUTO_CRASH struct crash *crash = NULL;
    int same = reproduce(minimizer, bug, input, &crash, error);
    if (same > 0) {
        shrink_start(&task->shrink, input);
        struct crash_setup setup = known_bugs_setup(minimizer->known, bug);
        task->trial = bug_trial_make(&setup, crash);
        task->trial.hasty = !task->careful;
    }
    return same;
}

/* The report is made anew, so that its addresses and registers are those of the saved input. */
static int save_best(struct minimizer *minimizer, struct task *task, bool done, struct error *error)
{
    struct bug *bug = &minimizer->known->list.items[task->bug];
    AUTO_CRASH struct crash *crash = NULL;
    struct bytes best = shrink_best(&task->shrink);
    int same = task->improved ? reproduce(minimizer, bug, best, &crash, error) : 1;
    if (same <= 0) {
        bool again = !task->careful;
        shrink_free(&task->shrink);
        *task = (struct task){task->bug, .careful = true};
        return same ? same : again;
    }
    task->improved = false;
    bug->minimized = done;
    int code =
        crash ? known_bugs_save(minimizer->known, bug, crash, best, error) : bug_update(bug, error);
    return code ? code : !done;
}

static int try_next(struct minimizer *minimizer, struct task *task, struct executor *executor,
                    struct error *error)
{
    if (!task->shrink.data)
        return begin_task(minimizer, task, error);
    struct bytes input;
    if (!shrink_next(&task->shrink, &input))
        return save_best(minimizer, task, true, error);
    task->trial.setup.stop = minimizer->known->setup.stop;
    task->trial.executor = task->trial.check_heap ? minimizer->checked : executor;
    int same = bug_trial_run(&task->trial, input, error);
    if (same > 0) {
        shrink_accept(&task->shrink);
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
    if (more < 0 || (more && tasks->spent_ns < TURN_NS))
        return MIN(more, 0);
    if (more && tasks->improved)
        more = save_best(minimizer, tasks, false, error);
    struct task task = *tasks;
    memmove(tasks, tasks + 1, --minimizer->tasks.count * sizeof task);
    task.spent_ns = 0;
    if (more)
        array_push(&minimizer->tasks, task);
    else
        shrink_free(&task.shrink);
    return MIN(more, 0);
}

int minimizer_save(struct minimizer *minimizer, struct error *error)
{
    if (!minimizer->tasks.count || !minimizer->tasks.items->improved)
        return 0;
    int code = save_best(minimizer, minimizer->tasks.items, false, error);
    return MIN(code, 0);
}
