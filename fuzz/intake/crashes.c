#include "fuzz/intake/crashes.h"

#include "util/alloc.h"

/* Why a crash gets a closer look. */
struct interest {
    bool certain; /* it is news whatever its edges: a seed, or a crash at a new site */
    bool novel;
    bool sampled;
};

void crashes_open(struct crashes *crashes)
{
    crashes->samples = (struct budget){.percent = 2, .advance_ns = 100 * NS_PER_MS};
    backlog_list(&crashes->backlog, &crashes->waiting);
}

void crashes_close(struct crashes *crashes)
{
    listing_free_names(&crashes->waiting);
    array_each (cleared, &crashes->cleared)
        free((void *)cleared->input.data);
    array_free(&crashes->cleared);
}

static size_t waiting_count(const struct crashes *crashes)
{
    return crashes->waiting.count - crashes->next;
}

/* Returns whether there is any. */
static bool find_interest(struct crashes *crashes, struct bytes input,
                          const struct run_result *result, const struct origin *origin,
                          struct interest *interest)
{
    struct known_crashes *known = crashes->known;
    bool new_site = known_crashes_learn_site(known, result->site);
    bool new_seed = origin->kind == ORIGIN_SEED && !known_crashes_has_input(known, input);
    bool due = known_crashes_path_is_due(known, result);
    *interest = (struct interest){
        .certain = new_site || new_seed,
        .novel = due && result->novel,
        .sampled = due && budget_allows(&crashes->samples, clock_ns()),
    };
    bool any = interest->certain || interest->novel || interest->sampled;
    if (any || !due)
        known_crashes_count_path(known, result);
    return any;
}

static int add_waiting(struct crashes *crashes, struct bytes input, const struct origin *origin,
                       struct error *error)
{
    char *name;
    int code = backlog_add(&crashes->backlog, input, origin, &name, error);
    if (!code)
        array_push(&crashes->waiting, name);
    return code;
}

static void remove_last_waiting(struct crashes *crashes)
{
    AUTO_FREE char *name = crashes->waiting.items[--crashes->waiting.count];
    backlog_remove(&crashes->backlog, name);
}

/* Run it in a fresh worker. Returns 1 if it has an edge that no earlier one had, or if it
 * `looks_new` and a gap in the trace may hide one. `hits` gets its edges if it crashes again. */
static int has_new_edge(struct crashes *crashes, struct bytes input, bool looks_new,
                        struct hits *hits, struct error *error)
{
    struct run_result result;
    struct hits taken;
    executor_set_timeout(crashes->executor, crashes->timeouts->hang_ns);
    int code = executor_run(crashes->executor, input, RUN_FRESH, &result, &taken, error);
    if (code)
        return code;
    if (result.outcome == OUTCOME_EXIT)
        novelty_doubt_reset(crashes->novelty);
    if (result.outcome != OUTCOME_CRASH)
        return fault_edges_learn(crashes->edges, OUTCOME_EXIT, taken);
    *hits = taken;
    return fault_edges_suspect(crashes->edges, taken) || (looks_new && result.lossy);
}

/* Run it on the plain binary. `hits` are its edges, where known. Returns 1 for a new bug. */
static int confirm(struct crashes *crashes, struct bytes input, struct hits hits, bool is_news,
                   const struct origin *origin, struct error *error)
{
    struct verdict verdict;
    int code = triage_crash(crashes->triage, input, origin->chance, crashes->timeouts->hang_ns,
                            &verdict, error);
    if (code < 0)
        return code;
    if (verdict.false_alarm && verdict.outcome == OUTCOME_EXIT) {
        struct bytes copy = {alloc_copy(input.data, input.size), input.size};
        array_push(&crashes->cleared, (struct cleared){copy, *origin});
        return 0;
    }
    is_news |= fault_edges_learn(crashes->edges, OUTCOME_CRASH, hits);
    /* Seeds come again at each resume, and a kill may have come between saving a crash and removing
     * it from the backlog. */
    is_news &= !known_crashes_has_input(crashes->known, input);
    if (is_news)
        known_crashes_learn_input(crashes->known, input);
    return findings_add_verdict(crashes->findings, input, &verdict, is_news, origin, error);
}

int crashes_try_plain(struct crashes *crashes, struct bytes input, const struct origin *origin,
                      uint64_t timeout_ns, struct error *error)
{
    /* A server's seed is known, and saved, in the form that a run takes. */
    AUTO_FREE uint8_t *adapted = executor_adapt(crashes->executor, input.data, &input.size);
    input.data = adapted ?: input.data;
    if (known_crashes_has_input(crashes->known, input))
        return 0;
    struct verdict verdict;
    /* A campaign that cannot start leaves nothing but its crashes. */
    bool has_started = crashes->findings->output->shelves[SHELF_QUEUE].count;
    int code = triage_try(crashes->triage, input, timeout_ns, has_started, &verdict, error);
    if (code || verdict.outcome != OUTCOME_CRASH)
        return code;
    known_crashes_learn_input(crashes->known, input);
    struct origin as_it_is = *origin;
    as_it_is.chance = CHANCE_REAL;
    code = findings_add_verdict(crashes->findings, input, &verdict, true, &as_it_is, error);
    return MIN(code, 0);
}

bool crashes_next_cleared(struct crashes *crashes, struct cleared *cleared)
{
    if (!crashes->cleared.count)
        return false;
    *cleared = crashes->cleared.items[--crashes->cleared.count];
    return true;
}

int crashes_take(struct crashes *crashes, struct bytes input, const struct run_result *result,
                 const struct origin *origin, struct error *error)
{
    struct interest interest;
    if (!find_interest(crashes, input, result, origin, &interest))
        return 0;
    TIME_SCOPE(crashes->account, ACTIVITY_CRASHES);
    uint64_t started = clock_ns();
    int code = add_waiting(crashes, input, origin, error);
    struct hits hits = {0};
    int new_edge = code ? code : has_new_edge(crashes, input, interest.novel, &hits, error);
    if (new_edge < 0)
        return new_edge;
    if (new_edge && !interest.certain && !triage_has_time(crashes->triage))
        return 0;

    bool is_news = new_edge || interest.certain;
    if (is_news || interest.sampled)
        code = confirm(crashes, input, hits, is_news, origin, error);
    if (code >= 0)
        remove_last_waiting(crashes);
    if (!is_news)
        budget_spend(&crashes->samples, started, clock_ns());
    return code;
}

int crashes_set_aside(struct crashes *crashes, struct bytes input, const struct run_result *result,
                      const struct origin *origin, struct error *error)
{
    struct interest interest;
    find_interest(crashes, input, result, origin, &interest);
    return interest.certain || interest.novel ? add_waiting(crashes, input, origin, error) : 0;
}

static int confirm_oldest(struct crashes *crashes, struct error *error)
{
    const char *name = crashes->waiting.items[crashes->next];
    struct bytes input = backlog_read(&crashes->backlog, name);
    if (input.data) {
        struct origin origin = origin_parse(name);
        int code = confirm(crashes, input, (struct hits){0}, true, &origin, error);
        free((void *)input.data);
        if (code < 0)
            return code;
        backlog_remove(&crashes->backlog, name);
    }
    if (++crashes->next == crashes->waiting.count) {
        listing_free_names(&crashes->waiting);
        crashes->next = 0;
    }
    return 0;
}

int crashes_work(struct crashes *crashes, struct error *error)
{
    int code = 0;
    while (!code && waiting_count(crashes) && triage_has_time(crashes->triage))
        code = confirm_oldest(crashes, error);
    return code;
}

int crashes_finish(struct crashes *crashes, struct error *error)
{
    int code = 0;
    uint64_t end = clock_ns() + NS_PER_SECOND;
    while (!code && waiting_count(crashes) && clock_ns() < end)
        code = confirm_oldest(crashes, error);
    const struct backlog *backlog = &crashes->backlog;
    size_t left = waiting_count(crashes);
    if (left)
        notes_say(backlog->notes, "%zu %s in %s for a run on the plain binary; resuming does that",
                  left, left == 1 ? "crash still waits" : "crashes still wait",
                  backlog->output->shelves[backlog->shelf].directory);
    return code;
}
