#include "fuzz/crash/runaways.h"

#include <errno.h>
#include <string.h>

#include "fuzz/crash/crash.h"
#include "util/alloc.h"
#include "util/clock.h"

#define WAITING_LIMIT 32
/* A shorter campaign does this work at its end. */
#define DELAY_NS (10 * NS_PER_SECOND)
/* What is left at the end gets this long. Each of its runs takes a second or more. */
#define CLOSING_NS (8 * NS_PER_SECOND)
#define HURRIED_NS NS_PER_SECOND
/* Under a time limit, that begins within the last third, and ends a timeout and this after it. */
#define CLOSING_PART 3
#define OVERRUN_NS   (3 * NS_PER_SECOND)
/* While an input is minimized, a run that lasts so long, and twice the timeout for a mutant, stands
 * for a whole one. */
#define GLIMPSE_NS (10 * NS_PER_MS)

struct candidate {
    struct bytes input;
    uint64_t chance;
    enum outcome outcome;
};

void runaways_open(struct runaways *runaways)
{
    runaways->known.setup.explains_runaways = true;
    runaways->minimizer = (struct minimizer){&runaways->known};
    runaways->opened_ns = clock_ns();
    runaways->budget = (struct budget){.percent = 5, .paid_at_ns = runaways->opened_ns + DELAY_NS};
}

void runaways_close(struct runaways *runaways)
{
    array_each (suspect, &runaways->waiting)
        free((void *)suspect->input.data);
    array_free(&runaways->waiting);
    table_free(&runaways->loops);
    minimizer_free(&runaways->minimizer);
    known_bugs_close(&runaways->known);
}

void runaways_offer(struct runaways *runaways, struct bytes input, uint64_t chance,
                    enum outcome outcome, uint64_t loop)
{
    if (runaways->waiting.count == WAITING_LIMIT || table_get(&runaways->loops, loop))
        return;
    *table_slot(&runaways->loops, loop) = true;
    struct bytes copy = {alloc_copy(input.data, input.size), input.size};
    array_push(&runaways->waiting, (struct candidate){copy, chance, outcome});
}

/* Take the suspect out of the line. The caller frees its data. */
static struct candidate take_suspect(struct runaways *runaways, struct candidate *suspect)
{
    struct candidate taken = *suspect;
    const struct candidate *last = runaways->waiting.items + --runaways->waiting.count;
    memmove(suspect, suspect + 1, (size_t)(last - suspect) * sizeof taken);
    return taken;
}

/* Saved hangs get a plain run from elsewhere too. */
static void spare(struct runaways *runaways, struct bytes input)
{
    array_each (suspect, &runaways->waiting)
        if (suspect->input.size == input.size &&
            memcmp(suspect->input.data, input.data, input.size) == 0) {
            free((void *)take_suspect(runaways, suspect).input.data);
            return;
        }
}

int runaways_record(struct runaways *runaways, const struct crash *crash,
                    const struct crash_setup *setup, struct bytes input, struct error *error)
{
    spare(runaways, input);
    struct bug *cause;
    int added = known_bugs_add(&runaways->known, crash, setup, input, &cause, error);
    if (added > 0)
        minimizer_add(&runaways->minimizer, cause);
    return MIN(added, 0);
}

static int explain_oldest(struct runaways *runaways, struct error *error)
{
    struct candidate suspect = take_suspect(runaways, runaways->waiting.items);
    struct crash_setup setup = runaways->known.setup;
    setup.chance = suspect.chance;
    setup.expected = suspect.outcome;
    setup.until_ns = 0; /* the first report of a cause is worth being late */
    AUTO_CRASH struct crash *crash = NULL;
    int code = crash_run_plain(&crash, &setup, suspect.input, error);
    if (!code && crash_is_explained_runaway(crash))
        code = runaways_record(runaways, crash, &setup, suspect.input, error);
    free((void *)suspect.input.data);
    return code;
}

static bool has_work(const struct runaways *runaways)
{
    return runaways->waiting.count || runaways->minimizer.tasks.count;
}

static int take_step(struct runaways *runaways, struct executor *executor,
                     const struct timeouts *timeouts, struct error *error)
{
    runaways->known.setup.timeout_ns = timeouts->hang_ns;
    if (runaways->waiting.count)
        return explain_oldest(runaways, error);
    executor_set_timeout(executor, MIN(MAX(GLIMPSE_NS, 2 * timeouts->work_ns), timeouts->hang_ns));
    return minimizer_step(&runaways->minimizer, executor, error);
}

static void note_limit(struct runaways *runaways, const struct timeouts *timeouts, uint64_t due_ns)
{
    runaways->known.setup.until_ns = due_ns ? due_ns + timeouts->hang_ns + OVERRUN_NS : 0;
}

static bool is_allowed(const struct runaways *runaways, uint64_t due_ns)
{
    uint64_t now = clock_ns();
    if (due_ns && now >= due_ns)
        return false;
    if (due_ns && due_ns - now < MIN(CLOSING_NS, (due_ns - runaways->opened_ns) / CLOSING_PART))
        return true;
    return budget_allows(&runaways->budget, now);
}

int runaways_work(struct runaways *runaways, struct executor *executor,
                  const struct timeouts *timeouts, uint64_t due_ns, struct error *error)
{
    int code = 0;
    note_limit(runaways, timeouts, due_ns);
    while (!code && has_work(runaways) && is_allowed(runaways, due_ns)) {
        uint64_t started = clock_ns();
        code = take_step(runaways, executor, timeouts, error);
        budget_spend(&runaways->budget, started, clock_ns());
    }
    /* The campaign sees a signal or its limit for itself. */
    return code == -EINTR ? 0 : code;
}

int runaways_finish(struct runaways *runaways, struct executor *executor,
                    const struct timeouts *timeouts, uint64_t due_ns, bool hurried,
                    struct error *error)
{
    uint64_t ns = hurried ? HURRIED_NS : CLOSING_NS;
    int code = known_bugs_save_counts(&runaways->known, error);
    /* Each step may take a whole timeout. */
    if (timeouts->hang_ns > ns)
        return code;
    note_limit(runaways, timeouts, due_ns);
    uint64_t end = clock_ns() + ns;
    /* The rest is for the run that confirms the smallest input. */
    if (due_ns)
        end = MIN(end, due_ns + OVERRUN_NS - NS_PER_SECOND / 2);
    while (!code && has_work(runaways) && clock_ns() < end)
        code = take_step(runaways, executor, timeouts, error);
    if (!code)
        code = minimizer_save(&runaways->minimizer, error);
    return code == -EINTR ? 0 : code;
}
