#include "fuzz/crash/triage.h"

#include <errno.h>
#include <string.h>

#include "fuzz/crash/crash.h"
#include "fuzz/crash/fill_runs.h"
#include "fuzz/crash/minimizer.h"
#include "fuzz/run/budget.h"
#include "props/module.h"
#include "util/alloc.h"
#include "util/clock.h"

/* Of the executor's timeout. A plain run really sleeps, and waits for a CPU in its own time. */
#define PLAIN_SLOWDOWN 4
/* For the bugs of earlier sessions, until a crash has told the timeout. */
#define FIRST_TIMEOUT_NS (10 * NS_PER_SECOND)
#define SAVE_NS          NS_PER_SECOND

struct triage {
    struct known_bugs known;
    struct minimizer minimizer;
    struct runaways runaways;
    struct build_stamp stamp;
    struct fill_runs fills;
    uint64_t saved_ns;
    struct budget confirming, minimizing, saving;
};

struct triage *triage_open(const struct triage_options *options)
{
    struct triage *triage = alloc_zeroed(1, sizeof *triage);
    struct crash_setup setup = {
        options->target, options->program, FIRST_TIMEOUT_NS, options->stop,
        options->checks, CHANCE_REAL,      options->point,   .ignored = options->ignored};
    *triage = (struct triage){
        .known = {setup, &triage->stamp, options->directory, BUG_FOLDER},
        .minimizer = {&triage->known},
        .runaways.known = {setup, &triage->stamp, options->directory, RUNAWAY_FOLDER},
        .confirming = {.percent = 10, .advance_ns = NS_PER_SECOND},
        .minimizing = {.percent = 5, .advance_ns = 500 * NS_PER_MS},
        .saving = {.percent = 1, .advance_ns = 50 * NS_PER_MS},
    };
    triage->fills.setup = &triage->known.setup;
    triage->known.setup.fills = &triage->fills;
    build_stamp_open(&triage->stamp, options->target);
    runaways_open(&triage->runaways);
    return triage;
}

void triage_close(struct triage *triage)
{
    fill_runs_close(&triage->fills);
    runaways_close(&triage->runaways);
    minimizer_free(&triage->minimizer);
    known_bugs_close(&triage->known);
    build_stamp_close(&triage->stamp);
    free(triage);
}

/* Returns 1 if the target has changed. */
static int review_folder(const struct review *review, struct minimizer *minimizer,
                         struct error *error)
{
    int changed = review_own(review, minimizer->known, error);
    array_each (bug, &minimizer->known->list)
        minimizer_add(minimizer, bug);
    int code = changed < 0 ? changed : review_others(review, minimizer->known, error);
    return code ? code : changed;
}

/* What the input of an old bug shows now is a bug of its own. */
static int add_successor(struct triage *triage, const struct bug *bug, uint64_t timeout_ns,
                         struct error *error)
{
    struct bytes input;
    if (!bug->fails_otherwise || bug_read_input(bug, &input, &(struct error){0}))
        return 0;
    int code = triage_crash(triage, input, bug->chance, timeout_ns, &(struct verdict){0}, error);
    free((void *)input.data);
    return code;
}

int triage_review(struct triage *triage, const struct review *review, struct error *error)
{
    int bugs = review_folder(review, &triage->minimizer, error);
    int causes = bugs < 0 ? bugs : review_folder(review, &triage->runaways.minimizer, error);
    int code = MIN(causes, 0);
    for (size_t i = 0; !code && i < triage->known.list.count; i++)
        code = add_successor(triage, &triage->known.list.items[i], review->hang_ns, error);
    return code ? code : bugs || causes;
}

struct fill_runs *triage_fills(struct triage *triage)
{
    return &triage->fills;
}

struct runaways *triage_runaways(struct triage *triage)
{
    return &triage->runaways;
}

void triage_lend_screening(struct triage *triage, struct screening *screening)
{
    triage->known.setup.screening = screening;
}

static void locate(struct verdict *verdict, const struct crash *crash)
{
    array_each (frame, &crash->stack.frames)
        if (!verdict->located && frame->module && frame->module->traced) {
            verdict->located = true;
            verdict->location = location_make(frame->module->index, frame->address);
        }
}

static bool is_ignored(const struct triage *triage, const struct crash *crash)
{
    const struct bug *bug = known_bugs_find(&triage->known, crash);
    struct bug_ids ignored = triage->known.setup.ignored;
    return crash_is_among(crash, ignored) || (bug && bug_ids_hold(ignored, bug->signature));
}

/* The verdict is on the first new bug, or else on the first that is not ignored. */
static int record_error(struct triage *triage, const struct crash *crash,
                        const struct crash_setup *setup, struct bytes input,
                        struct verdict *verdict, struct error *error)
{
    struct bug *bug;
    int added = known_bugs_add(&triage->known, crash, setup, input, &bug, error);
    if (added > 0)
        minimizer_add(&triage->minimizer, bug);
    if (verdict->ignored || (added > 0 && !verdict->new_bug)) {
        const struct run_result *end =
            crash->plain.outcome == OUTCOME_CRASH ? &crash->plain : &crash->result;
        *verdict = (struct verdict){OUTCOME_CRASH, end->status, .new_bug = added > 0,
                                    .signature = bug->signature};
        locate(verdict, crash);
    }
    return MIN(added, 0);
}

static int record(struct triage *triage, struct crash *errors, const struct crash_setup *setup,
                  struct bytes input, struct verdict *verdict, struct error *error)
{
    *verdict = (struct verdict){errors->result.outcome, errors->result.status, errors->false_alarm};
    if (crash_is_explained_runaway(errors))
        return runaways_record(&triage->runaways, errors, setup, input, error);
    if (verdict->outcome == OUTCOME_LIMIT)
        runaways_offer(&triage->runaways, input, setup->chance, OUTCOME_LIMIT, 0);
    if (verdict->outcome != OUTCOME_CRASH)
        return 0;
    verdict->ignored = true;
    int code = 0;
    crash_each (crash, errors)
        if (!code && crash->result.outcome == OUTCOME_CRASH && !is_ignored(triage, crash))
            code = record_error(triage, crash, setup, input, verdict, error);
    return code;
}

static void expect_run(struct triage *triage, uint64_t chance, uint64_t timeout_ns)
{
    triage->known.setup.timeout_ns = timeout_ns * PLAIN_SLOWDOWN;
    triage->known.setup.chance = chance;
}

int triage_crash(struct triage *triage, struct bytes input, uint64_t chance, uint64_t timeout_ns,
                 struct verdict *verdict, struct error *error)
{
    uint64_t started = clock_ns();
    expect_run(triage, chance, timeout_ns);
    AUTO_CRASH struct crash *crash = NULL;
    int code = crash_run_plain(&crash, &triage->known.setup, input, error);
    if (!code && !known_bugs_find(&triage->known, crash))
        code = crash_find_cause(&crash, &triage->known.setup, input, error);
    if (!code)
        code = record(triage, crash, &triage->known.setup, input, verdict, error);
    budget_spend(&triage->confirming, started, clock_ns());
    return code;
}

int triage_try(struct triage *triage, struct bytes input, uint64_t timeout_ns,
               bool explains_runaways, struct verdict *verdict, struct error *error)
{
    struct crash_setup setup = triage->known.setup;
    setup.timeout_ns = timeout_ns;
    setup.chance = CHANCE_REAL;
    setup.explains_runaways = explains_runaways;
    AUTO_CRASH struct crash *crash = NULL;
    int code = crash_run_plain(&crash, &setup, input, error);
    if (!code && crash->result.outcome == OUTCOME_CRASH && !known_bugs_find(&triage->known, crash))
        code = crash_find_cause(&crash, &setup, input, error);
    return code ? code : record(triage, crash, &setup, input, verdict, error);
}

static bool are_known(const struct triage *triage, struct crash *errors)
{
    crash_each (crash, errors)
        if (!known_bugs_find(&triage->known, crash) && !is_ignored(triage, crash))
            return false;
    return true;
}

static bool is_made_by(const struct crash *crash, const struct suspect *suspect)
{
    bool by_call = suspect->actor == ACTOR_ROUTINE;
    struct module_place place = by_call ? suspect->caller : suspect->instruction;
    array_each (frame, &crash->stack.frames)
        if (frame->module && place.path && frame->address + by_call == place.address &&
            strcmp(frame->module->path, place.path) == 0)
            return true;
    return false;
}

static uint64_t settled_by(struct crash *errors, const struct suspects *suspects)
{
    uint64_t settled = 0;
    for (size_t i = 0; i < MIN(suspects->count, 64); i++)
        crash_each (crash, errors)
            settled |= (uint64_t)is_made_by(crash, &suspects->items[i]) << i;
    return settled;
}

/* Without `suspects`, the fast tier is asked for them. */
static int confirm(struct triage *triage, check_set checks, const struct suspects *suspects,
                   struct bytes input, struct verdict *verdict, struct error *error)
{
    struct crash_setup narrow = triage->known.setup;
    narrow.checks &= checks;
    narrow.suspects = suspects;
    AUTO_CRASH struct crash *errors = NULL;
    AUTO_CRASH struct crash *plain = NULL;
    int code = crash_run_checked(&errors, &narrow, input, error);
    if (!code && errors->result.outcome == OUTCOME_CRASH && !are_known(triage, errors)) {
        code = crash_run_plain(&plain, &triage->known.setup, input, error);
        if (!code)
            crash_join_plain(&errors, &plain);
    }
    if (code || (code = record(triage, errors, &triage->known.setup, input, verdict, error)))
        return code;
    verdict->settled = suspects ? settled_by(errors, suspects) : 0;
    return 0;
}

int triage_suspect(struct triage *triage, check_set checks, struct bytes input, uint64_t chance,
                   uint64_t timeout_ns, struct verdict *verdict, struct error *error)
{
    expect_run(triage, chance, timeout_ns);
    /* Unset memory may be reached by a stray read, which it takes the fast tier to suspect. */
    const struct suspects none = {0};
    return confirm(triage, checks, checks & CHECK_UNINITIALIZED ? NULL : &none, input, verdict,
                   error);
}

int triage_suspects(struct triage *triage, struct bytes input, uint64_t chance, uint64_t timeout_ns,
                    struct suspects suspects, struct verdict *verdict, struct error *error)
{
    check_set checks = 0;
    for (size_t i = 0; i < suspects.count; i++)
        checks |= suspect_check(&suspects.items[i]);
    expect_run(triage, chance, timeout_ns);
    return confirm(triage, checks, &suspects, input, verdict, error);
}

bool triage_has_time(const struct triage *triage)
{
    return budget_allows(&triage->confirming, clock_ns());
}

int triage_minimize(struct triage *triage, struct executor *executor, struct error *error)
{
    if (!triage->minimizer.tasks.count && !triage->known.unsaved.count)
        return 0;
    int code = 0;
    uint64_t now = clock_ns();
    if (now - triage->saved_ns > SAVE_NS && budget_allows(&triage->saving, now)) {
        code = known_bugs_save_counts(&triage->known, error);
        triage->saved_ns = clock_ns();
        budget_spend(&triage->saving, now, triage->saved_ns);
        now = triage->saved_ns;
    }
    while (!code && triage->minimizer.tasks.count && budget_allows(&triage->minimizing, now)) {
        uint64_t started = now;
        code = minimizer_step(&triage->minimizer, executor, error);
        now = clock_ns();
        budget_spend(&triage->minimizing, started, now);
    }
    return code;
}

int triage_finish(struct triage *triage, struct executor *executor, struct error *error)
{
    /* With the flag set, the executors would give up at once. */
    if (triage->known.setup.stop && *triage->known.setup.stop)
        executor = NULL;
    if (!executor) {
        triage->known.setup.screening = NULL;
        triage->known.setup.fills = NULL;
    }
    triage->known.setup.stop = NULL;
    int code = known_bugs_save_counts(&triage->known, error);
    for (uint64_t end = clock_ns() + NS_PER_SECOND;
         !code && triage->minimizer.tasks.count && clock_ns() < end;)
        code = minimizer_step(&triage->minimizer, executor, error);
    if (code && code != -EINTR)
        return code;
    return minimizer_save(&triage->minimizer, error);
}

size_t triage_bug_count(const struct triage *triage)
{
    return known_bugs_count_open(&triage->known);
}
