#include "soft/soft.h"

#include <string.h>

#include "soft/sightings.h"
#include "soft/translator.h"
#include "util/alloc.h"

#define SUSPECT_LIMIT ((size_t)JOB_LIMIT * SIGHTING_LIMIT)

struct soft {
    struct tracer tracer;
    struct translator translator;

    ARRAY(struct comparison) comparisons;
    ARRAY(struct suspect) suspects;

    const struct fill_orders *fill_orders;
    uint16_t fill_run;
    struct soft_filled filled;

    soft_branch_sink *sink;
    void *sink_context;
    ARRAY(struct branch) branches;
    int thread; /* whose branch came last */
    struct table
        positions; /* thread -> where its last branch led, or 0 while it is in the kernel */
};

static int attach(struct tracer *tracer, const struct snapshot *snapshot, struct error *error)
{
    (void)error;
    struct translator *translator = &((struct soft *)tracer)->translator;
    translator_attach(translator, snapshot);
    memset(translator_reports(translator)->passes_left, COMPARISON_PASSES,
           translator->comparison_sites);
    return 0;
}

/* Stop the current thread, if it is running, at the place where it was last seen. */
static void interrupt(struct soft *soft)
{
    uint64_t position = table_get(&soft->positions, (uint32_t)soft->thread);
    if (position)
        array_push(&soft->branches, (struct branch){position, 0, BRANCH_INTERRUPT});
}

static void add_branch(struct soft *soft, struct logged_branch logged)
{
    bool switched = logged.tid != soft->thread;
    if (switched || logged.kind == BRANCH_RESUME)
        interrupt(soft);
    soft->thread = logged.tid;
    uint64_t *position = table_slot(&soft->positions, (uint32_t)logged.tid);
    if (switched && logged.kind != BRANCH_RESUME)
        array_push(&soft->branches, (struct branch){0, *position, BRANCH_RESUME});
    array_push(&soft->branches, (struct branch){logged.from, logged.to, logged.kind});
    *position = logged.to;
}

static void drain_branches(struct soft *soft, bool run_ended)
{
    struct soft_reports *reports = translator_reports(&soft->translator);
    size_t count = LOAD(reports->logged);
    soft->branches.count = 0;
    for (size_t i = 0; i < MIN(count, BRANCH_LOG_LIMIT); i++) {
        struct logged_branch logged = reports->branches[i];
        if (logged.kind <= BRANCH_RESUME)
            add_branch(soft, logged);
    }
    reports->logged = 0;
    if (run_ended) {
        interrupt(soft);
        table_free(&soft->positions);
    }
    soft->sink(soft->sink_context, soft->branches.items, soft->branches.count);
}

static void add_suspect(struct soft *soft)
{
    const struct translator *translator = &soft->translator;
    struct sighting seen = translator_reports(translator)->checks.sighting;
    struct suspect suspect;
    if (soft->suspects.count == SUSPECT_LIMIT ||
        !sightings_explain(&translator->regions, &seen, &suspect))
        return;
    suspect.job = LOAD(translator->channel->reports.next);
    /* A run may be repeated, or have several processes. */
    array_each (known, &soft->suspects)
        if (known->job == suspect.job && known->key == suspect.key)
            return;
    array_push(&soft->suspects, suspect);
}

static int serve(struct tracer *tracer, struct error *error)
{
    (void)error;
    struct soft *soft = (struct soft *)tracer;
    struct soft_request *shared = &translator_reports(&soft->translator)->request;
    struct soft_request request = *shared;
    if (request.kind == GATE_DRAIN && soft->sink)
        drain_branches(soft, false);
    if (request.kind == GATE_CHECK && soft->translator.mode == TRANSLATE_CHECKS)
        add_suspect(soft);
    return translator_serve(&soft->translator, &request, &shared->answer);
}

static int collect_branches(struct tracer *tracer, struct error *error)
{
    (void)error;
    drain_branches((struct soft *)tracer, true);
    return 0;
}

static int collect_comparisons(struct tracer *tracer, struct error *error)
{
    (void)error;
    struct soft *soft = (struct soft *)tracer;
    struct soft_reports *reports = translator_reports(&soft->translator);
    size_t count = LOAD(reports->logged);
    soft->comparisons.count = 0;
    for (size_t i = 0; i < MIN(count, COMPARISON_LOG_LIMIT); i++) {
        struct comparison record = reports->comparisons[i];
        bool integer = record.kind < COMPARISON_MEMORY && record.size <= sizeof(uint64_t);
        if (record.size && record.size <= COMPARISON_BYTES &&
            (integer || record.kind == COMPARISON_MEMORY))
            array_push(&soft->comparisons, record);
    }
    reports->logged = 0;
    memset(reports->passes_left, COMPARISON_PASSES, soft->translator.comparison_sites);
    return 0;
}

static void destroy(struct tracer *tracer)
{
    struct soft *soft = (struct soft *)tracer;
    translator_free(&soft->translator);
    array_free(&soft->comparisons);
    array_free(&soft->suspects);
    array_free(&soft->branches);
    table_free(&soft->positions);
    free(soft);
}

static struct soft *create(struct program *program, enum translation_mode mode)
{
    struct soft *soft = alloc_zeroed(1, sizeof *soft);
    soft->tracer = (struct tracer){
        .name = "soft", .translates = true, .attach = attach, .serve = serve, .destroy = destroy};
    soft->translator.program = program;
    soft->translator.mode = mode;
    return soft;
}

struct tracer *soft_edge_tracer(struct program *program)
{
    return &create(program, TRANSLATE_EDGES)->tracer;
}

struct tracer *soft_comparison_tracer(struct program *program)
{
    struct soft *soft = create(program, TRANSLATE_COMPARISONS);
    soft->tracer.collect = collect_comparisons;
    return &soft->tracer;
}

struct comparisons soft_comparisons(struct tracer *tracer)
{
    const struct soft *soft = (struct soft *)tracer;
    return (struct comparisons){soft->comparisons.items, soft->comparisons.count};
}

static struct fills *shared_fills(const struct soft *soft)
{
    return &translator_reports(&soft->translator)->fills;
}

static void begin_fill_run(struct soft *soft)
{
    soft->fill_run = soft->fill_run % UINT16_MAX + 1;
    shared_fills(soft)->run = soft->fill_run;
    shared_fills(soft)->allocating = 0;
    shared_fills(soft)->counts = (struct fill_counts){0};
}

void soft_fills_order(struct tracer *tracer)
{
    struct soft *soft = (struct soft *)tracer;
    shared_fills(soft)->orders = *soft->fill_orders;
}

static int attach_fills(struct tracer *tracer, const struct snapshot *snapshot, struct error *error)
{
    int code = attach(tracer, snapshot, error);
    soft_fills_order(tracer);
    begin_fill_run((struct soft *)tracer);
    return code;
}

static int collect_fills(struct tracer *tracer, struct error *error)
{
    (void)error;
    struct soft *soft = (struct soft *)tracer;
    const struct fills *fills = shared_fills(soft);
    soft->filled = (struct soft_filled){fills->counts, fills->blocks, soft->fill_run};
    begin_fill_run(soft);
    return 0;
}

struct tracer *soft_fill_tracer(struct program *program, const struct fill_orders *orders)
{
    struct soft *soft = create(program, TRANSLATE_FILLS);
    soft->tracer.attach = attach_fills;
    soft->tracer.collect = collect_fills;
    soft->fill_orders = orders;
    return &soft->tracer;
}

struct soft_filled soft_filled(struct tracer *tracer)
{
    return ((struct soft *)tracer)->filled;
}

struct tracer *soft_branch_tracer(struct program *program, soft_branch_sink *sink, void *context)
{
    struct soft *soft = create(program, TRANSLATE_BRANCHES);
    soft->tracer.collect = collect_branches;
    soft->sink = sink;
    soft->sink_context = context;
    return &soft->tracer;
}

struct tracer *soft_check_tracer(struct program *program, check_set checks)
{
    struct soft *soft = create(program, TRANSLATE_CHECKS);
    soft->translator.checks = checks;
    return &soft->tracer;
}

struct suspects soft_take_suspects(struct tracer *tracer)
{
    struct soft *soft = (struct soft *)tracer;
    struct suspects taken = {soft->suspects.items, soft->suspects.count};
    soft->suspects.count = 0;
    return taken;
}
