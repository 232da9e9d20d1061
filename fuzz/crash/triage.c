#include "fuzz/crash/triage.h"

#include <errno.h>
#include <string.h>

#include "fuzz/crash/bug.h"
#include "fuzz/crash/bug_trial.h"
#include "fuzz/crash/crash_report.h"
#include "fuzz/crash/shrink.h"
#include "fuzz/run/budget.h"
#include "props/module.h"
#include "util/alloc.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/table.h"

/* Of the executor's timeout. A plain run really sleeps, and waits for a CPU in its own time. */
#define PLAIN_SLOWDOWN 4
/* For the bugs of earlier sessions, until a crash has told the timeout. */
#define FIRST_TIMEOUT_NS (10 * NS_PER_SECOND)
#define SAVE_NS          NS_PER_SECOND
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

struct triage {
    struct crash_setup setup;
    const char *directory;
    bug_list bugs;
    struct table unsaved; /* by signature: 1 if the count on disk is behind */
    uint64_t saved_ns;
    struct budget confirming, minimizing, saving;
    ARRAY(struct task) tasks; /* in the order of their turns */
    struct executor *checked; /* NULL, or runs under the checking allocator */
};

struct triage *triage_open(const struct triage_options *options)
{
    struct triage *triage = alloc_zeroed(1, sizeof *triage);
    *triage = (struct triage){
        .setup = {options->target, options->program, FIRST_TIMEOUT_NS, options->stop,
                  !options->no_heap_check, CHANCE_REAL, options->point},
        .directory = options->directory,
        .confirming = {.percent = 10, .advance_ns = NS_PER_SECOND},
        .minimizing = {.percent = 5, .advance_ns = 500 * NS_PER_MS},
        .saving = {.percent = 1, .advance_ns = 50 * NS_PER_MS},
    };
    bug_list_load(&triage->bugs, options->directory);
    for (size_t i = 0; i < triage->bugs.count; i++)
        if (!triage->bugs.items[i].minimized)
            array_push(&triage->tasks, (struct task){i});
    return triage;
}

void triage_close(struct triage *triage)
{
    bug_list_free(&triage->bugs);
    table_free(&triage->unsaved);
    array_each (task, &triage->tasks)
        shrink_free(&task->shrink);
    array_free(&triage->tasks);
    free(triage);
}

void triage_lend_checked(struct triage *triage, struct executor *executor)
{
    triage->checked = executor;
}

static struct bug *find_bug(const struct triage *triage, const struct crash *crash)
{
    if (crash->result.outcome != OUTCOME_CRASH)
        return NULL;
    array_each (bug, &triage->bugs)
        if (bug->signature == crash->signature || bug->current_signature == crash->signature)
            return bug;
    return NULL;
}

static char *input_path(const struct bug *bug)
{
    return alloc_format("%s/input", bug->directory);
}

static struct crash_setup setup_for(const struct triage *triage, const struct bug *bug)
{
    struct crash_setup setup = triage->setup;
    setup.chance = bug->chance;
    return setup;
}

static int save_bug(const struct triage *triage, struct bug *bug, const struct crash *crash,
                    struct bytes input, struct error *error)
{
    AUTO_FREE char *path = input_path(bug);
    struct crash_setup setup = setup_for(triage, bug);
    json_auto_t *report = crash_report(crash, &setup, path);
    return bug_save(bug, report, input, error);
}

/* The caller frees `*data`, at which `input` points. */
static bool read_input(const struct bug *bug, char **data, struct bytes *input)
{
    AUTO_FREE char *path = input_path(bug);
    bool readable = file_read(path, INPUT_LIMIT, data, &input->size, &(struct error){0}) == 0;
    input->data = (const uint8_t *)*data;
    return readable;
}

/* A bug whose ID was given by older rules keeps it. Its input shows what it is called today. */
static int learn_signature(struct triage *triage, struct bug *bug, struct error *error)
{
    AUTO_FREE char *data = NULL;
    struct bytes input;
    if (bug->current_signature || !read_input(bug, &data, &input))
        return 0;
    AUTO_CRASH struct crash *crash = NULL;
    struct crash_setup setup = setup_for(triage, bug);
    int code = crash_examine(&crash, &setup, input, error);
    if (code)
        return code;
    bug->current_signature = bug->signature;
    if (crash->result.outcome != OUTCOME_CRASH || !crash_report_fits_place(crash, bug->place))
        return 0;
    bug->current_signature = crash->signature;
    *table_slot(&triage->unsaved, bug->signature) = 1;
    return 0;
}

static void locate(struct verdict *verdict, const struct crash *crash)
{
    array_each (frame, &crash->stack.frames)
        if (!verdict->located && frame->module && frame->module->traced) {
            verdict->located = true;
            verdict->location = location_make(frame->module->index, frame->address);
        }
}

static int record(struct triage *triage, const struct crash *crash, struct bytes input,
                  struct verdict *verdict, struct error *error)
{
    *verdict = (struct verdict){crash->result.outcome, crash->result.status, crash->false_alarm};
    if (verdict->outcome != OUTCOME_CRASH)
        return 0;
    if (crash->plain.outcome == OUTCOME_CRASH)
        verdict->status = crash->plain.status;
    array_each (known, &triage->bugs) {
        int code = find_bug(triage, crash) ? 0 : learn_signature(triage, known, error);
        if (code)
            return code;
    }
    struct bug *bug = find_bug(triage, crash);
    verdict->new_bug = !bug;
    verdict->signature = bug ? bug->signature : crash->signature;
    locate(verdict, crash);
    if (bug) {
        bug->crashes++;
        *table_slot(&triage->unsaved, bug->signature) = 1;
        return 0;
    }
    array_push(&triage->tasks, (struct task){triage->bugs.count});
    array_push(&triage->bugs,
               (struct bug){.signature = crash->signature,
                            .current_signature = crash->signature,
                            .directory = bug_directory(triage->directory, crash->signature),
                            .crashes = 1,
                            .found = time(NULL),
                            .chance = triage->setup.chance});
    return save_bug(triage, &triage->bugs.items[triage->bugs.count - 1], crash, input, error);
}

int triage_crash(struct triage *triage, struct bytes input, uint64_t chance, uint64_t timeout_ns,
                 struct verdict *verdict, struct error *error)
{
    uint64_t started = clock_ns();
    triage->setup.timeout_ns = timeout_ns * PLAIN_SLOWDOWN;
    triage->setup.chance = chance;
    AUTO_CRASH struct crash *crash = NULL;
    int code = crash_run_plain(&crash, &triage->setup, input, error);
    if (!code && !find_bug(triage, crash))
        code = crash_find_cause(&crash, &triage->setup, input, error);
    if (!code)
        code = record(triage, crash, input, verdict, error);
    budget_spend(&triage->confirming, started, clock_ns());
    return code;
}

int triage_try(struct triage *triage, struct bytes input, uint64_t timeout_ns,
               struct verdict *verdict, struct error *error)
{
    struct crash_setup setup = triage->setup;
    setup.timeout_ns = timeout_ns;
    setup.chance = triage->setup.chance = CHANCE_REAL;
    AUTO_CRASH struct crash *crash = NULL;
    int code = crash_run_plain(&crash, &setup, input, error);
    if (!code && crash->result.outcome == OUTCOME_CRASH && !find_bug(triage, crash))
        code = crash_find_cause(&crash, &setup, input, error);
    return code ? code : record(triage, crash, input, verdict, error);
}

int triage_heap_error(struct triage *triage, struct bytes input, uint64_t chance,
                      uint64_t timeout_ns, struct verdict *verdict, struct error *error)
{
    triage->setup.timeout_ns = timeout_ns * PLAIN_SLOWDOWN;
    triage->setup.chance = chance;
    AUTO_CRASH struct crash *crash = NULL;
    AUTO_CRASH struct crash *plain = NULL;
    int code = crash_run_checked(&crash, &triage->setup, input, error);
    if (!code && crash->result.outcome == OUTCOME_CRASH && !find_bug(triage, crash)) {
        code = crash_run_plain(&plain, &triage->setup, input, error);
        if (!code)
            crash_note_plain(crash, plain);
    }
    return code ? code : record(triage, crash, input, verdict, error);
}

bool triage_has_time(const struct triage *triage)
{
    return budget_allows(&triage->confirming, clock_ns());
}

/* Examine `input`, and return 1 if it still shows `bug`. */
static int reproduce(const struct triage *triage, const struct bug *bug, struct bytes input,
                     struct crash **crash, struct error *error)
{
    struct crash_setup setup = setup_for(triage, bug);
    int code = crash_examine(crash, &setup, input, error);
    return code ? code : find_bug(triage, *crash) == bug;
}

/* This and the next two return 1 while the task has more to do. */
static int begin_task(struct triage *triage, struct task *task, struct error *error)
{
    struct bug *bug = &triage->bugs.items[task->bug];
    int code = learn_signature(triage, bug, error);
    AUTO_FREE char *data = NULL;
    struct bytes input;
    if (code || !read_input(bug, &data, &input))
        return code;
    AUTO_CRASH struct crash *crash = NULL;
    int same = reproduce(triage, bug, input, &crash, error);
    if (same > 0) {
        shrink_start(&task->shrink, input);
        struct crash_setup setup = setup_for(triage, bug);
        task->trial = bug_trial_make(&setup, crash);
        task->trial.hasty = !task->careful;
    }
    return same;
}

/* The report is made anew, so that its addresses and registers are those of the saved input. */
static int save_best(struct triage *triage, struct task *task, bool done, struct error *error)
{
    struct bug *bug = &triage->bugs.items[task->bug];
    AUTO_CRASH struct crash *crash = NULL;
    struct bytes best = shrink_best(&task->shrink);
    int same = task->improved ? reproduce(triage, bug, best, &crash, error) : 1;
    if (same <= 0) {
        bool again = !task->careful;
        shrink_free(&task->shrink);
        *task = (struct task){task->bug, .careful = true};
        return same ? same : again;
    }
    task->improved = false;
    bug->minimized = done;
    int code = crash ? save_bug(triage, bug, crash, best, error) : bug_update(bug, error);
    return code ? code : !done;
}

static int try_next(struct triage *triage, struct task *task, struct executor *executor,
                    struct error *error)
{
    if (!task->shrink.data)
        return begin_task(triage, task, error);
    struct bytes input;
    if (!shrink_next(&task->shrink, &input))
        return save_best(triage, task, true, error);
    task->trial.setup.stop = triage->setup.stop;
    task->trial.executor = task->trial.check_heap ? triage->checked : executor;
    int same = bug_trial_run(&task->trial, input, error);
    if (same > 0) {
        shrink_accept(&task->shrink);
        task->improved = true;
    }
    return same < 0 ? same : 1;
}

static int minimize_step(struct triage *triage, struct executor *executor, struct error *error)
{
    struct task *tasks = triage->tasks.items;
    uint64_t started = clock_ns();
    int more = try_next(triage, tasks, executor, error);
    tasks->spent_ns += clock_ns() - started;
    if (more < 0 || (more && tasks->spent_ns < TURN_NS))
        return MIN(more, 0);
    if (more && tasks->improved)
        more = save_best(triage, tasks, false, error);
    struct task task = *tasks;
    memmove(tasks, tasks + 1, --triage->tasks.count * sizeof task);
    task.spent_ns = 0;
    if (more)
        array_push(&triage->tasks, task);
    else
        shrink_free(&task.shrink);
    return MIN(more, 0);
}

static int save_counts(struct triage *triage, struct error *error)
{
    int code = 0;
    array_each (bug, &triage->bugs)
        if (!code && table_get(&triage->unsaved, bug->signature))
            code = bug_update(bug, error);
    table_free(&triage->unsaved);
    return code;
}

int triage_minimize(struct triage *triage, struct executor *executor, struct error *error)
{
    if (!triage->tasks.count && !triage->unsaved.count)
        return 0;
    int code = 0;
    uint64_t now = clock_ns();
    if (now - triage->saved_ns > SAVE_NS && budget_allows(&triage->saving, now)) {
        code = save_counts(triage, error);
        triage->saved_ns = clock_ns();
        budget_spend(&triage->saving, now, triage->saved_ns);
        now = triage->saved_ns;
    }
    while (!code && triage->tasks.count && budget_allows(&triage->minimizing, now)) {
        uint64_t started = now;
        code = minimize_step(triage, executor, error);
        now = clock_ns();
        budget_spend(&triage->minimizing, started, now);
    }
    return code;
}

int triage_finish(struct triage *triage, struct executor *executor, struct error *error)
{
    /* With the flag set, the executors would give up at once. */
    if (triage->setup.stop && *triage->setup.stop)
        executor = triage->checked = NULL;
    triage->setup.stop = NULL;
    int code = save_counts(triage, error);
    for (uint64_t end = clock_ns() + NS_PER_SECOND;
         !code && triage->tasks.count && clock_ns() < end;)
        code = minimize_step(triage, executor, error);
    if ((!code || code == -EINTR) && triage->tasks.count && triage->tasks.items->improved)
        code = save_best(triage, triage->tasks.items, false, error);
    return MIN(code, 0);
}

size_t triage_bug_count(const struct triage *triage)
{
    return triage->bugs.count;
}
