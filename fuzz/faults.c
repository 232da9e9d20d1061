/* faults.c: what becomes of runs that crash, time out or pass a limit.
 *
 * Confirming one costs as much as hundreds or thousands of mutants. So each kind has a budget: a
 * run with new coverage waits on disk until its turn comes, and the others are only sampled. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "fuzz/campaign_parts.h"
#include "fuzz/run/run_files.h"
#include "util/alloc.h"
#include "util/clock.h"
#include "util/file.h"

#define CRASH_FILE_LIMIT   10000 /* a new bug is saved even then */
#define RUNAWAY_FILE_LIMIT 500
#define PATH_LIMIT         65536 /* a table of checksums starts again at this size */
/* One path can hold two bugs, so one in this many of its crashes is looked at again. */
#define RESAMPLE_CRASHES 256
/* A crash at a new instruction is news whatever its edges. So are the first few depths of the stack
 * there, which tell the callers of a function like memcpy apart. */
#define SITE_LIMIT      8192
#define DEPTHS_PER_SITE 8
/* A timed-out run with new coverage gets this many work timeouts at once, whatever the budget. */
#define SECOND_CHANCE 8
/* Long enough to see where a saved hang goes round. */
#define GLIMPSE_NS (20 * NS_PER_MS)

void faults_open(struct campaign *campaign)
{
    const struct campaign_options *options = campaign->options;
    struct faults *faults = &campaign->faults;
    *faults = (struct faults){
        .triage = triage_open(&(struct triage_options){&campaign->target, campaign->program,
                                                       campaign->output.directory, options->stop,
                                                       options->no_heap_check}),
        .crash_samples = {.percent = 2, .advance_ns = 100 * NS_PER_MS},
        .slow_samples = {.percent = 2},
        .slow_news = {.percent = 4, .advance_ns = 100 * NS_PER_MS},
    };
    if (!options->no_heap_check && !options->explore_crashes)
        faults->heap_check =
            heap_check_create(&campaign->executor_options, faults->triage, &options->notes);
    listing_names(&faults->crashes.names, campaign->output.shelves[SHELF_WAITING_CRASHES].directory,
                  "id:");
    listing_names(&faults->slow.names, campaign->output.shelves[SHELF_WAITING_SLOW].directory,
                  "id:");
}

void faults_close(struct faults *faults)
{
    if (faults->heap_check)
        heap_check_destroy(faults->heap_check);
    if (faults->triage)
        triage_close(faults->triage);
    array_free(&faults->edges);
    table_free(&faults->crash_paths);
    table_free(&faults->instructions);
    table_free(&faults->sites);
    table_free(&faults->slow_paths);
    listing_free_names(&faults->crashes.names);
    listing_free_names(&faults->slow.names);
}

static uint64_t *path_slot(struct table *paths, uint64_t checksum)
{
    if (paths->count == PATH_LIMIT)
        table_free(paths);
    return table_slot(paths, checksum);
}

/* Faults differ by their edges, whatever the counts. Returns whether this one has a new edge. */
static bool learn_edges(struct campaign *campaign, enum outcome outcome, struct hits hits)
{
    struct faults *faults = &campaign->faults;
    while (faults->edges.count < program_edge_count(campaign->program))
        array_push(&faults->edges, 0);
    uint8_t *seen = executor_seen(campaign->executor, outcome);
    bool by_edges_alone = outcome != campaign->wanted && outcome != OUTCOME_TIMEOUT;
    bool is_new = false;
    for (const struct hit *hit = hits.items; hit < hits.items + hits.count; hit++) {
        is_new |= !(faults->edges.items[hit->id] >> outcome & 1);
        faults->edges.items[hit->id] |= 1U << outcome;
        if (by_edges_alone)
            seen[hit->id] = UINT8_MAX;
    }
    if (outcome != OUTCOME_CRASH)
        novelty_accept_timeout(campaign->novelty, hits);
    return is_new;
}

static int save(struct campaign *campaign, enum shelf shelf, const char *prefix, struct bytes input,
                const struct origin *origin, char **name, struct error *error)
{
    AUTO_FREE char *source = intake_describe(campaign, origin);
    AUTO_FREE char *description = alloc_format("%s%s", prefix, source);
    return output_save(&campaign->output, shelf, description, input, name, error);
}

static int postpone(struct campaign *campaign, enum shelf shelf, struct backlog *backlog,
                    struct bytes input, const struct origin *origin, struct error *error)
{
    char *name;
    int code = save(campaign, shelf, "", input, origin, &name, error);
    if (!code)
        array_push(&backlog->names, name);
    return code;
}

static int save_crash(struct campaign *campaign, struct bytes input, const struct verdict *verdict,
                      const struct origin *origin, struct error *error)
{
    if (!verdict->new_bug && campaign->output.shelves[SHELF_CRASHES].count >= CRASH_FILE_LIMIT)
        return 0;
    AUTO_FREE char *prefix = alloc_format("sig:%02d,", verdict->status);
    int code = save(campaign, SHELF_CRASHES, prefix, input, origin, NULL, error);
    if (code)
        return code;
    campaign->stats.last_crash = (uint64_t)time(NULL);
    if (!verdict->new_bug)
        return 0;
    if (campaign->visited != SEED_NONE && origin->parent == campaign->visited && !origin->label)
        sched_credit_crash(campaign->sched);
    return 1;
}

static int save_runaway(struct campaign *campaign, struct bytes input, enum outcome outcome,
                        int status, const struct origin *origin, struct error *error)
{
    static const char *const limits[] = {
        [LIMIT_MEMORY] = "memory,", [LIMIT_DISK] = "disk,", [LIMIT_PROCESSES] = "processes,"};
    bool hang = outcome == OUTCOME_TIMEOUT;
    enum shelf shelf = hang ? SHELF_HANGS : SHELF_LIMITS;
    if (campaign->output.shelves[shelf].count >= RUNAWAY_FILE_LIMIT)
        return 0;
    if (hang)
        campaign->stats.last_hang = (uint64_t)time(NULL);
    return save(campaign, shelf, hang ? "" : limits[status], input, origin, NULL, error);
}

/* Run a crash on the plain binary. Unless `is_new`, it is saved only if it is a new bug. */
static int confirm(struct campaign *campaign, struct bytes input, bool is_new,
                   const struct origin *origin, struct error *error)
{
    struct verdict verdict;
    int code =
        triage_crash(campaign->faults.triage, input, campaign->timeouts.hang_ns, &verdict, error);
    if (code < 0)
        return code;
    if (verdict.outcome == OUTCOME_LIMIT)
        return is_new ? save_runaway(campaign, input, OUTCOME_LIMIT, verdict.status, origin, error)
                      : 0;
    if (verdict.outcome != OUTCOME_CRASH) {
        bool room = campaign->output.shelves[SHELF_UNCONFIRMED].count < CRASH_FILE_LIMIT;
        return is_new && room ? save(campaign, SHELF_UNCONFIRMED, "", input, origin, NULL, error)
                              : 0;
    }
    if (verdict.located)
        measure_mark_crash(campaign->measure, verdict.location);
    /* An earlier crash on this path may have gone unconfirmed. */
    is_new |= verdict.new_bug || !campaign->output.shelves[SHELF_CRASHES].count;
    return is_new ? save_crash(campaign, input, &verdict, origin, error) : 0;
}

/* Returns 1 if the crash has an edge that no earlier one had. */
static int trace_crash(struct campaign *campaign, struct bytes input, struct error *error)
{
    struct run_result result;
    struct hits hits;
    executor_set_timeout(campaign->executor, campaign->timeouts.hang_ns);
    int code = executor_run(campaign->executor, input, RUN_FRESH, &result, &hits, error);
    if (code)
        return code;
    if (result.outcome == OUTCOME_EXIT)
        novelty_doubt_reset(campaign->novelty);
    return learn_edges(campaign, OUTCOME_CRASH, hits);
}

/* Returns whether the site is new. */
static bool learn_site(struct faults *faults, struct fault_site site)
{
    if (!site.instruction || faults->sites.count == SITE_LIMIT)
        return false;
    uint64_t *depths = table_slot(&faults->instructions, site.instruction);
    return *depths < DEPTHS_PER_SITE &&
           !(*table_slot(&faults->sites, site.instruction ^ site.stack << 32))++ && ++*depths;
}

int faults_crash(struct campaign *campaign, struct bytes input, const struct run_result *result,
                 const struct origin *origin, struct error *error)
{
    struct faults *faults = &campaign->faults;
    uint64_t *repeats =
        path_slot(&faults->crash_paths, result->checksum + (uint64_t)result->status);
    bool new_site = learn_site(faults, result->site);
    if (!new_site && *repeats % RESAMPLE_CRASHES) {
        ++*repeats;
        return 0;
    }
    uint64_t started = clock_ns();
    bool sampled = budget_allows(&faults->crash_samples, started);
    if (!result->novel && !new_site && !sampled)
        return 0;
    ++*repeats;

    TIME_SCOPE(&campaign->account, ACTIVITY_CRASHES);
    int code = trace_crash(campaign, input, error);
    code = code ? code : new_site;
    if (code > 0 && !new_site && campaign->monitor.started_ns && !triage_has_time(faults->triage))
        return postpone(campaign, SHELF_WAITING_CRASHES, &faults->crashes, input, origin, error);
    if (code)
        return code < 0 ? code : confirm(campaign, input, true, origin, error);
    code = sampled ? confirm(campaign, input, false, origin, error) : 0;
    budget_spend(&faults->crash_samples, started, clock_ns());
    return code;
}

int faults_runaway(struct campaign *campaign, struct bytes input, const struct run_result *result,
                   struct hits hits, const struct origin *origin, struct error *error)
{
    enum shelf shelf = result->outcome == OUTCOME_TIMEOUT ? SHELF_HANGS : SHELF_LIMITS;
    if (!learn_edges(campaign, result->outcome, hits) && campaign->output.shelves[shelf].count)
        return 0;
    return save_runaway(campaign, input, result->outcome, result->status, origin, error);
}

static int run_for(struct campaign *campaign, struct bytes input, uint64_t timeout_ns,
                   struct run_result *result, struct hits *hits, struct error *error)
{
    TIME_SCOPE(&campaign->account, ACTIVITY_TIMEOUTS);
    executor_set_timeout(campaign->executor, timeout_ns);
    int code = executor_run(campaign->executor, input, 0, result, hits, error);
    campaign->stats.total_timeouts += !code && result->outcome == OUTCOME_TIMEOUT;
    return code;
}

/* An input that passes -t and then exits is no hang, but too slow to fuzz. */
static bool is_of_use(const struct campaign *campaign, const struct run_result *result)
{
    return result->outcome == OUTCOME_CRASH ||
           (result->outcome == OUTCOME_EXIT && result->ns <= campaign->timeouts.limit_ns);
}

/* Returns 1 if the run, under the hang timeout, is of use. */
static int run_to_the_end(struct campaign *campaign, struct bytes input, struct budget *budget,
                          struct run_result *result, const struct origin *origin,
                          struct error *error)
{
    struct faults *faults = &campaign->faults;
    struct hits hits;
    uint64_t started = clock_ns();
    int code = run_for(campaign, input, campaign->timeouts.hang_ns, result, &hits, error);
    budget_spend(budget, started, clock_ns());
    if (code || is_of_use(campaign, result))
        return code ? code : 1;
    if (result->outcome == OUTCOME_EXIT) {
        novelty_accept_timeout(campaign->novelty, hits);
        return 0;
    }
    /* Most timeouts that follow will be this one again, so both kinds wait. */
    budget_spend(budget == &faults->slow_news ? &faults->slow_samples : &faults->slow_news, started,
                 clock_ns());
    campaign->stats.total_limits += result->outcome == OUTCOME_LIMIT;
    return faults_runaway(campaign, input, result, hits, origin, error);
}

int faults_slow(struct campaign *campaign, struct bytes input, struct run_result *result,
                const struct origin *origin, struct error *error)
{
    struct faults *faults = &campaign->faults;
    const struct timeouts *timeouts = &campaign->timeouts;
    uint64_t path = result->checksum;
    campaign->stats.total_timeouts++;
    /* The solver's budget has to pay for the timeouts that it causes. */
    if (campaign->account.current != ACTIVITY_SOLVING)
        time_account_transfer(&campaign->account, ACTIVITY_TIMEOUTS, result->ns);

    struct budget *budget = &faults->slow_samples;
    if (table_get(&faults->slow_paths, path))
        return 0;
    if (result->novel) {
        struct hits hits;
        uint64_t longer = MIN(timeouts->work_ns * SECOND_CHANCE, timeouts->hang_ns);
        int code = run_for(campaign, input, longer, result, &hits, error);
        if (code || result->outcome == OUTCOME_LIMIT || is_of_use(campaign, result))
            return code ? code : 1;
        novelty_accept_timeout(campaign->novelty, hits);
        if (result->outcome == OUTCOME_EXIT)
            return 0;
        if (longer == timeouts->hang_ns)
            return faults_runaway(campaign, input, result, hits, origin, error);
        budget = result->novel ? &faults->slow_news : budget;
    }
    if (!budget_allows(budget, clock_ns()))
        return result->novel
                   ? postpone(campaign, SHELF_WAITING_SLOW, &faults->slow, input, origin, error)
                   : 0;
    int ended = run_to_the_end(campaign, input, budget, result, origin, error);
    if (!ended)
        *path_slot(&faults->slow_paths, path) = true;
    return ended;
}

static int resume_slow(struct campaign *campaign, struct bytes input, const struct origin *origin,
                       struct error *error)
{
    struct run_result result;
    int ended =
        run_to_the_end(campaign, input, &campaign->faults.slow_news, &result, origin, error);
    return ended <= 0 ? ended : intake_judge(campaign, input, &result, origin, error);
}

static bool is_waiting(const struct backlog *backlog)
{
    return backlog->next < backlog->names.count;
}

/* Take the oldest input off a waiting shelf. Its file goes only once it has been dealt with. */
static int work_off(struct campaign *campaign, enum shelf shelf, struct backlog *backlog,
                    struct error *error)
{
    const char *name = backlog->names.items[backlog->next];
    AUTO_FREE char *path = alloc_format("%s/%s", campaign->output.shelves[shelf].directory, name);
    AUTO_FREE char *data = NULL;
    struct bytes input;
    if (file_read(path, INPUT_LIMIT, &data, &input.size, error) == 0) {
        input.data = (uint8_t *)data;
        const char *comma = strchrnul(name, ',');
        struct origin origin = {.label = comma + (*comma != '\0')};
        int code = shelf == SHELF_WAITING_SLOW ? resume_slow(campaign, input, &origin, error)
                                               : confirm(campaign, input, true, &origin, error);
        if (code < 0)
            return code;
    }
    unlink(path);
    if (++backlog->next == backlog->names.count) {
        listing_free_names(&backlog->names);
        backlog->next = 0;
    }
    return 0;
}

static int check_heap(struct campaign *campaign, struct error *error)
{
    TIME_SCOPE(&campaign->account, ACTIVITY_HEAP_CHECK);
    struct heap_finding finding;
    int code =
        heap_check_work(campaign->faults.heap_check, campaign->timeouts.hang_ns, &finding, error);
    if (code <= 0)
        return code;
    if (finding.verdict.located)
        measure_mark_crash(campaign->measure, finding.verdict.location);
    if (!finding.verdict.new_bug)
        return 0;
    struct origin origin = {finding.source, "heap-check"};
    code = save_crash(campaign, finding.input, &finding.verdict, &origin, error);
    return MIN(code, 0);
}

int faults_work(struct campaign *campaign, struct error *error)
{
    struct faults *faults = &campaign->faults;
    TIME_SCOPE(&campaign->account, ACTIVITY_CRASHES);
    int code = 0;
    while (!code && is_waiting(&faults->crashes) && triage_has_time(faults->triage))
        code = work_off(campaign, SHELF_WAITING_CRASHES, &faults->crashes, error);
    while (!code && is_waiting(&faults->slow) && budget_allows(&faults->slow_news, clock_ns()))
        code = work_off(campaign, SHELF_WAITING_SLOW, &faults->slow, error);
    if (!code && faults->heap_check)
        code = check_heap(campaign, error);
    executor_set_timeout(campaign->executor, campaign->timeouts.limit_ns);
    return code ? code : triage_minimize(faults->triage, campaign->executor, error);
}

int faults_finish(struct campaign *campaign, struct error *error)
{
    struct faults *faults = &campaign->faults;
    TIME_SCOPE(&campaign->account, ACTIVITY_CRASHES);
    int code = 0;
    for (uint64_t end = clock_ns() + NS_PER_SECOND;
         !code && is_waiting(&faults->crashes) && clock_ns() < end;)
        code = work_off(campaign, SHELF_WAITING_CRASHES, &faults->crashes, error);
    if (is_waiting(&faults->crashes))
        notes_say(&campaign->options->notes,
                  "%zu crashes in %s still wait for their run on the plain binary; resuming "
                  "does that",
                  faults->crashes.names.count - faults->crashes.next,
                  campaign->output.shelves[SHELF_WAITING_CRASHES].directory);
    executor_set_timeout(campaign->executor, campaign->timeouts.limit_ns);
    return code ? code : triage_finish(faults->triage, campaign->executor, error);
}

static int relearn(void *context, const struct listed_input *file, struct bytes input,
                   const struct run_result *first, struct error *error)
{
    struct campaign *campaign = context;
    const struct campaign_observer *observer = &campaign->options->observer;
    observer->progress(observer->context, "Running the saved crashes and hangs",
                       executor_status(campaign->executor).runs, 0);
    (void)file;
    if (first->outcome == OUTCOME_EXIT)
        return 0;
    bool new_site = learn_site(&campaign->faults, first->site);
    if (first->outcome == OUTCOME_CRASH)
        *path_slot(&campaign->faults.crash_paths, first->checksum + (uint64_t)first->status) = 1;
    if (!first->novel && !new_site)
        return 0;
    struct run_result result;
    struct hits hits;
    int code = executor_run(campaign->executor, input, 0, &result, &hits, error);
    if (code || result.outcome == OUTCOME_EXIT ||
        !(learn_edges(campaign, result.outcome, hits) || new_site))
        return code;
    if (result.outcome != OUTCOME_CRASH || campaign->monitor.before.format_version ||
        !campaign->monitor.before.start_time)
        return 0;
    /* afl-fuzz found it, so it has no report yet. */
    code = triage_crash(campaign->faults.triage, input, campaign->timeouts.hang_ns,
                        &(struct verdict){0}, error);
    return MIN(code, 0);
}

int faults_resume(struct campaign *campaign, struct error *error)
{
    int code = 0;
    for (enum shelf shelf = SHELF_CRASHES; !code && shelf <= SHELF_LIMITS; shelf++) {
        bool runaways = shelf == SHELF_HANGS || shelf == SHELF_LIMITS;
        executor_set_timeout(campaign->executor,
                             runaways ? GLIMPSE_NS : campaign->timeouts.hang_ns);
        input_list files = {0};
        const struct notes *notes = &campaign->options->notes;
        if (campaign->output.shelves[shelf].count)
            code = listing_inputs(&files, campaign->output.shelves[shelf].directory, NULL, notes,
                                  error);
        if (!code)
            code = run_files(campaign->executor, files.items, files.count, relearn, campaign, notes,
                             error);
        listing_free_inputs(&files);
    }
    return code;
}
