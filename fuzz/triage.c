#include "fuzz/triage.h"

#include <errno.h>
#include <string.h>

#include "fuzz/budget.h"
#include "fuzz/bug.h"
#include "fuzz/bug_trial.h"
#include "fuzz/crash_report.h"
#include "fuzz/shrink.h"
#include "props/module.h"
#include "util/alloc.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/table.h"

/* An executor's timeout leaves out the target's start-up. */
#define START_UP_NS (10 * NS_PER_SECOND)
#define SAVE_NS     NS_PER_SECOND

struct triage {
    struct crash_setup setup;
    const char *directory;
    bug_list bugs;
    struct table unsaved; /* by signature: 1 if the count on disk is behind */
    uint64_t saved_ns;
    struct budget confirming, minimizing;

    /* The bugs before `current` need no more minimizing. */
    size_t current;
    struct shrink shrink; /* zero until that bug's turn has begun */
    struct bug_trial trial;
    bool improved;            /* the shrink's best input is not on disk yet */
    struct executor *checked; /* NULL, or runs under the checking allocator */
};

struct triage *triage_open(const struct triage_options *options)
{
    struct triage *triage = alloc_zeroed(1, sizeof *triage);
    *triage = (struct triage){
        .setup = {options->target, options->program, START_UP_NS, options->stop,
                  !options->no_heap_check},
        .directory = options->directory,
        .confirming = {.percent = 10, .advance_ns = NS_PER_SECOND},
        .minimizing = {.percent = 5, .advance_ns = 100 * NS_PER_MS},
    };
    bug_list_load(&triage->bugs, options->directory);
    return triage;
}

void triage_close(struct triage *triage)
{
    bug_list_free(&triage->bugs);
    table_free(&triage->unsaved);
    shrink_free(&triage->shrink);
    free(triage);
}

void triage_lend_checked(struct triage *triage, struct executor *executor)
{
    triage->checked = executor;
}

static struct bug *find_bug(const struct triage *triage, const struct crash *crash)
{
    array_each (bug, &triage->bugs)
        if (crash->result.outcome == OUTCOME_CRASH && bug->signature == crash->signature)
            return bug;
    return NULL;
}

static char *input_path(const struct bug *bug)
{
    return alloc_format("%s/input", bug->directory);
}

static int save_bug(const struct triage *triage, struct bug *bug, const struct crash *crash,
                    struct bytes input, struct error *error)
{
    AUTO_FREE char *path = input_path(bug);
    json_auto_t *report = crash_report(crash, &triage->setup, path);
    return bug_save(bug, report, input, error);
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
    *verdict = (struct verdict){crash->result.outcome, crash->result.status};
    if (verdict->outcome != OUTCOME_CRASH)
        return 0;
    if (crash->plain.outcome == OUTCOME_CRASH)
        verdict->status = crash->plain.status;
    struct bug *bug = find_bug(triage, crash);
    verdict->new_bug = !bug;
    verdict->signature = crash->signature;
    locate(verdict, crash);
    if (bug) {
        bug->crashes++;
        *table_slot(&triage->unsaved, bug->signature) = 1;
        return 0;
    }
    array_push(&triage->bugs,
               (struct bug){crash->signature, bug_directory(triage->directory, crash->signature),
                            .crashes = 1, .found = time(NULL)});
    return save_bug(triage, &triage->bugs.items[triage->bugs.count - 1], crash, input, error);
}

int triage_crash(struct triage *triage, struct bytes input, uint64_t timeout_ns,
                 struct verdict *verdict, struct error *error)
{
    uint64_t started = clock_ns();
    triage->setup.timeout_ns = timeout_ns + START_UP_NS;
    AUTO_CRASH struct crash *crash = NULL;
    int code = crash_run_plain(&crash, &triage->setup, input, error);
    if (!code && !find_bug(triage, crash))
        code = crash_find_cause(&crash, &triage->setup, input, error);
    if (!code)
        code = record(triage, crash, input, verdict, error);
    budget_spend(&triage->confirming, started, clock_ns());
    return code;
}

int triage_heap_error(struct triage *triage, struct bytes input, uint64_t timeout_ns,
                      struct verdict *verdict, struct error *error)
{
    triage->setup.timeout_ns = timeout_ns + START_UP_NS;
    AUTO_CRASH struct crash *crash = NULL;
    AUTO_CRASH struct crash *plain = NULL;
    int code = crash_run_checked(&crash, &triage->setup, input, error);
    if (!code && crash->result.outcome == OUTCOME_CRASH && !find_bug(triage, crash) &&
        !(code = crash_run_plain(&plain, &triage->setup, input, error)))
        crash->plain = plain->result;
    return code ? code : record(triage, crash, input, verdict, error);
}

bool triage_has_time(const struct triage *triage)
{
    return budget_allows(&triage->confirming, clock_ns());
}

static void next_bug(struct triage *triage)
{
    shrink_free(&triage->shrink);
    triage->improved = false;
    triage->current++;
}

/* Examine `input`, and return 1 if it still shows `bug`. */
static int reproduce(const struct triage *triage, const struct bug *bug, struct bytes input,
                     struct crash **crash, struct error *error)
{
    int code = crash_examine(crash, &triage->setup, input, error);
    return code ? code : find_bug(triage, *crash) == bug;
}

static int begin_bug(struct triage *triage, const struct bug *bug, struct error *error)
{
    AUTO_FREE char *path = input_path(bug);
    AUTO_FREE char *data = NULL;
    AUTO_CRASH struct crash *crash = NULL;
    size_t size = 0;
    bool wanted = !bug->minimized && file_read(path, INPUT_LIMIT, &data, &size, error) == 0;
    struct bytes input = {(const uint8_t *)data, size};
    int same = wanted ? reproduce(triage, bug, input, &crash, error) : 0;
    if (same > 0) {
        shrink_start(&triage->shrink, input);
        triage->trial = bug_trial_make(&triage->setup, crash);
    } else if (!same) {
        next_bug(triage);
    }
    return MIN(same, 0);
}

/* The report is made anew, so that its addresses and registers are those of the saved input. */
static int save_best(struct triage *triage, struct bug *bug, struct error *error)
{
    if (!triage->improved)
        return bug_update(bug, error);
    triage->improved = false;
    AUTO_CRASH struct crash *crash = NULL;
    struct bytes best = shrink_best(&triage->shrink);
    int same = reproduce(triage, bug, best, &crash, error);
    return same > 0 ? save_bug(triage, bug, crash, best, error) : same;
}

static int minimize_step(struct triage *triage, struct executor *executor, struct error *error)
{
    struct bug *bug = &triage->bugs.items[triage->current];
    if (!triage->shrink.data)
        return begin_bug(triage, bug, error);
    struct bytes input;
    if (!shrink_next(&triage->shrink, &input)) {
        bug->minimized = true;
        int code = save_best(triage, bug, error);
        next_bug(triage);
        return code;
    }
    triage->trial.setup.stop = triage->setup.stop;
    triage->trial.executor = bug->check_heap ? triage->checked : executor;
    int same = bug_trial_run(&triage->trial, input, error);
    if (same > 0) {
        shrink_accept(&triage->shrink);
        triage->improved = true;
    }
    return MIN(same, 0);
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
    if (triage->current == triage->bugs.count && !triage->unsaved.count)
        return 0;
    int code = 0;
    uint64_t now = clock_ns();
    if (now - triage->saved_ns > SAVE_NS) {
        triage->saved_ns = now;
        code = save_counts(triage, error);
    }
    while (!code && triage->current < triage->bugs.count &&
           budget_allows(&triage->minimizing, now)) {
        uint64_t started = now;
        code = minimize_step(triage, executor, error);
        budget_spend(&triage->minimizing, started, now = clock_ns());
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
         !code && triage->current < triage->bugs.count && clock_ns() < end;)
        code = minimize_step(triage, executor, error);
    if ((!code || code == -EINTR) && triage->improved)
        code = save_best(triage, &triage->bugs.items[triage->current], error);
    return code;
}

size_t triage_bug_count(const struct triage *triage)
{
    return triage->bugs.count;
}

uint64_t triage_bug_signature(const struct triage *triage, size_t index)
{
    return triage->bugs.items[index].signature;
}
