#include "fuzz/run/novelty.h"

#include <string.h>

#include "forkserver/route.h"
#include "fuzz/run/budget.h"
#include "util/alloc.h"
#include "util/table.h"

/* How many fresh workers have to agree: usually, and once any runs have disagreed. */
#define FRESH_RUNS          1
#define FRESH_RUNS_IN_DOUBT 3

/* The reset is unfaithful once suspicion reaches the limit. A warm run that differs from fresh
 * runs which agree is what a bad reset looks like, but also what a rare variation does; that,
 * however, hits fresh runs just as often. */
#define SUSPICION_WARM_DIFFERS 64
#define SUSPICION_ALL_AGREE    (-1)
#define SUSPICION_FRESH_DIFFER (-256)
#define SUSPICION_LIMIT        512

/* A new worker costs as much as a thousand calls of a function. So once this many fresh runs have
 * agreed, and until one does not, a call that is new gets one only as time allows. */
#define AGREEMENTS_FOR_TRUST 16
/* And the calls that follow lose this many times the fresh run's time, to faults and scans. */
#define WARMING_UP 10

typedef ARRAY(struct hit) hit_array;

struct novelty {
    struct executor *executor;
    const struct program *program;
    enum outcome wanted;
    uint8_t *seen;

    ARRAY(uint32_t) inputs; /* these two by edge id */
    ARRAY(bool) unstable;
    struct table branches; /* for each branch, how many of its edges the queue takes */
    struct novelty_totals totals;
    bool in_doubt;
    int suspicion;
    uint64_t agreements;
    struct budget fresh_runs;

    hit_array reference, warm;
};

struct novelty *novelty_create(struct executor *executor, const struct program *program,
                               enum outcome wanted)
{
    struct novelty *novelty = alloc_zeroed(1, sizeof *novelty);
    *novelty = (struct novelty){executor, program, wanted, executor_seen(executor, wanted)};
    novelty->fresh_runs = (struct budget){.percent = 1};
    return novelty;
}

void novelty_destroy(struct novelty *novelty)
{
    if (!novelty)
        return;
    array_free(&novelty->inputs);
    array_free(&novelty->unstable);
    array_free(&novelty->reference);
    array_free(&novelty->warm);
    table_free(&novelty->branches);
    free(novelty);
}

static struct hits view(const hit_array *hits)
{
    return (struct hits){hits->items, hits->count};
}

static void keep(hit_array *copy, struct hits hits)
{
    array_reserve(copy, hits.count + 1);
    if (hits.count)
        memcpy(copy->items, hits.items, hits.count * sizeof *hits.items);
    copy->count = hits.count;
}

static int run(struct novelty *novelty, struct bytes input, unsigned flags,
               struct run_result *result, struct hits *hits, struct error *error)
{
    int code = executor_run(novelty->executor, input, flags, result, hits, error);
    while (novelty->inputs.count < program_edge_count(novelty->program)) {
        array_push(&novelty->inputs, 0);
        array_push(&novelty->unstable, false);
    }
    return code;
}

static void mark_unstable(struct novelty *novelty, uint32_t id)
{
    novelty->totals.unstable += !novelty->unstable.items[id] && novelty->inputs.items[id];
    novelty->unstable.items[id] = true;
    novelty->seen[id] = UINT8_MAX;
}

/* Mark the edges whose class differs between the two runs. */
static void mark_differences(struct novelty *novelty, struct hits a, struct hits b)
{
    for (size_t i = 0, j = 0; i < a.count || j < b.count;) {
        uint32_t left = i < a.count ? a.items[i].id : UINT32_MAX;
        uint32_t right = j < b.count ? b.items[j].id : UINT32_MAX;
        if (left != right || counts_class(a.items[i].count) != counts_class(b.items[j].count))
            mark_unstable(novelty, MIN(left, right));
        i += left <= right;
        j += right <= left;
    }
}

static void suspect(struct novelty *novelty, int change)
{
    /* Agreement wears suspicion off, but earns no credit. */
    int least = change == SUSPICION_ALL_AGREE ? MIN(novelty->suspicion, 0) : -SUSPICION_LIMIT;
    novelty->suspicion = MIN(MAX(novelty->suspicion + change, least), SUSPICION_LIMIT);
    novelty->totals.unfaithful |= novelty->suspicion == SUSPICION_LIMIT;
}

void novelty_doubt_reset(struct novelty *novelty)
{
    suspect(novelty, SUSPICION_WARM_DIFFERS);
}

static void time_cold_run(struct novelty *novelty, uint64_t cold, uint64_t warm)
{
    uint64_t extra = cold - MIN(cold, warm), *mean = &novelty->totals.cold_ns;
    /* Clipped, so that one preempted run does not count for much. */
    *mean = *mean ? (*mean * 7 + MIN(extra, *mean * 4)) / 8 + 1 : extra + 1;
}

/* Make the first fresh run the assessment, and compare further ones with it. If only its trace has
 * a gap and no run has differed so far, the warm run stands. */
static int run_fresh(struct novelty *novelty, struct bytes input, const struct run_result *first,
                     struct assessment *assessment, struct error *error)
{
    struct run_result warm = assessment->result;
    struct hits hits;
    int code = run(novelty, input, RUN_FRESH, &assessment->result, &hits, error);
    if (code)
        return code;
    keep(&novelty->reference, hits);
    assessment->hits = view(&novelty->reference);
    const struct run_result *fresh = &assessment->result;
    if (fresh->outcome != novelty->wanted)
        return 0;
    time_cold_run(novelty, fresh->ns, warm.ns);
    if (fresh->lossy && !warm.lossy && !novelty->in_doubt) {
        assessment->result = warm;
        assessment->hits = view(&novelty->warm);
        return 0;
    }

    bool warm_differs = run_paths_differ(&warm, fresh) || run_paths_differ(first, fresh);
    novelty->in_doubt |= warm_differs;
    bool warm_agrees = !warm_differs && !warm.lossy && !fresh->lossy;
    novelty->agreements += warm_agrees;
    assessment->result.ns = MIN(assessment->result.ns, warm.ns);
    for (int runs = FRESH_RUNS; novelty->in_doubt && runs < FRESH_RUNS_IN_DOUBT; runs++) {
        struct run_result again;
        if ((code = run(novelty, input, RUN_FRESH, &again, &hits, error)))
            return code;
        if (again.outcome == novelty->wanted && run_paths_differ(&again, fresh)) {
            mark_differences(novelty, assessment->hits, hits);
            assessment->varies = true;
        }
    }
    if (assessment->varies && !warm.lossy)
        mark_differences(novelty, assessment->hits, view(&novelty->warm));
    if (assessment->varies)
        suspect(novelty, SUSPICION_FRESH_DIFFER);
    else if (warm_differs)
        suspect(novelty, SUSPICION_WARM_DIFFERS);
    else if (warm_agrees)
        suspect(novelty, SUSPICION_ALL_AGREE);
    return 0;
}

static void judge(const struct novelty *novelty, struct assessment *assessment)
{
    assessment->result.novel = assessment->new_edge = false;
    for (size_t i = 0; i < assessment->hits.count; i++) {
        struct hit hit = assessment->hits.items[i];
        assessment->result.novel |= (counts_class(hit.count) & ~novelty->seen[hit.id]) != 0;
        assessment->new_edge |= !novelty->seen[hit.id];
    }
}

static bool runs_are_calls(const struct novelty *novelty)
{
    return executor_point(novelty->executor)->route->kind == ROUTE_FUNCTION;
}

uint64_t novelty_fresh_cost(const struct novelty *novelty, uint64_t ns)
{
    return runs_are_calls(novelty) ? ns * WARMING_UP : ns;
}

static bool can_do_without_fresh_run(struct novelty *novelty, uint64_t now)
{
    return runs_are_calls(novelty) && !novelty->in_doubt && !novelty->suspicion &&
           novelty->agreements >= AGREEMENTS_FOR_TRUST && !budget_allows(&novelty->fresh_runs, now);
}

int novelty_examine(struct novelty *novelty, struct bytes input, const struct run_result *first,
                    enum scrutiny scrutiny, struct assessment *assessment, struct error *error)
{
    *assessment = (struct assessment){0};
    int code = run(novelty, input, 0, &assessment->result, &assessment->hits, error);
    if (code || assessment->result.outcome != novelty->wanted)
        return code;
    assessment->result.ns = MIN(assessment->result.ns, first->ns);
    keep(&novelty->warm, assessment->hits);
    assessment->hits = view(&novelty->warm);
    judge(novelty, assessment);

    bool differs = run_paths_differ(&assessment->result, first);
    uint64_t started = clock_ns();
    bool is_due = scrutiny == SCRUTINY_IF_NEW && !can_do_without_fresh_run(novelty, started);
    if (scrutiny == SCRUTINY_FRESH || (assessment->result.novel && (is_due || differs))) {
        code = run_fresh(novelty, input, first, assessment, error);
        budget_spend(&novelty->fresh_runs, started,
                     started + novelty_fresh_cost(novelty, clock_ns() - started));
        if (!code && assessment->result.outcome == novelty->wanted)
            judge(novelty, assessment);
    }
    assessment->varies |= differs;
    return code;
}

int novelty_glance(struct novelty *novelty, struct bytes input, struct assessment *assessment,
                   struct error *error)
{
    *assessment = (struct assessment){0};
    int code = run(novelty, input, RUN_FRESH, &assessment->result, &assessment->hits, error);
    if (!code)
        judge(novelty, assessment);
    return code;
}

void novelty_accept_timeout(struct novelty *novelty, struct hits hits)
{
    /* A run that is cut short may have got to any count below the full one. */
    uint8_t *seen = executor_seen(novelty->executor, OUTCOME_TIMEOUT);
    for (size_t i = 0; i < hits.count; i++)
        seen[hits.items[i].id] |= (uint8_t)(counts_class(hits.items[i].count) * 2 - 1);
}

static void count_edge(struct novelty *novelty, uint32_t id)
{
    uint64_t sides = ++*table_slot(&novelty->branches, program_edge(novelty->program, id).branch);
    novelty->totals.open_ends += sides == 1;
    novelty->totals.open_ends -= sides == 2;
    novelty->totals.edges++;
    novelty->totals.unstable += novelty->unstable.items[id];
}

void novelty_accept(struct novelty *novelty, struct hits hits)
{
    for (size_t i = 0; i < hits.count; i++) {
        uint32_t id = hits.items[i].id;
        novelty->seen[id] |= counts_class(hits.items[i].count);
        if (!novelty->inputs.items[id]++)
            count_edge(novelty, id);
    }
    novelty_accept_timeout(novelty, hits);
}

const struct novelty_totals *novelty_totals(const struct novelty *novelty)
{
    return &novelty->totals;
}

const uint32_t *novelty_inputs(const struct novelty *novelty, size_t *count)
{
    *count = novelty->inputs.count;
    return novelty->inputs.items;
}
