#include "fuzz/judges.h"

#include <errno.h>

#include "fuzz/run/target_check.h"

/* Before fuzzing begins, the seeds' plain runs get this long. */
#define SEED_RUNS_NS (100 * NS_PER_MS)

void judges_open(struct judges *judges, uint64_t random_seed)
{
    const struct campaign_options *options = judges->options;
    struct records *records = judges->records;
    struct engine *engine = judges->engine;
    judges->measure = measure_create(engine->rig.options.program);
    judges->triage = triage_open(&(struct triage_options){
        &engine->rig.target, engine->rig.options.program, records->output.directory, options->stop,
        options->checks, executor_point(engine->rig.tracing.executor), options->ignored});
    if (options->checks & CHECKS_OF_ACCESSES && !options->explore_crashes)
        judges->heap_check =
            heap_check_create(&engine->rig.options, options->checks & CHECKS_OF_ACCESSES,
                              judges->triage, &options->notes);
    if (!options->explore_crashes)
        judges->fill_check = fill_check_create(options->checks, judges->triage, &options->notes);
    judges->queue = (struct queue){
        .corpus = &records->corpus,
        .novelty = engine->novelty,
        .seen = executor_seen(engine->rig.tracing.executor, engine->wanted),
        .measure = judges->measure,
        .dictionary = &records->dictionary,
        .heap_check = judges->heap_check,
        .fill_check = judges->fill_check,
        .stats = &records->stats,
    };
    queue_open(&judges->queue, &options->sched, random_seed);
    judges->intake = intake_open(&(struct intake_options){
        .executor = engine->rig.tracing.executor,
        .program = engine->rig.options.program,
        .novelty = engine->novelty,
        .reset_guard = &engine->reset_guard,
        .timeouts = &engine->timeouts,
        .wanted = engine->wanted,
        .queue = &judges->queue,
        .triage = judges->triage,
        .output = &records->output,
        .odometer = &records->odometer,
        .account = &records->account,
        .stats = &records->stats,
        .notes = &options->notes,
    });
}

static int run_seeds_plainly(struct judges *judges, struct error *error)
{
    struct records *records = judges->records;
    struct engine *engine = judges->engine;
    TIME_SCOPE(&records->account, ACTIVITY_REFEREE);
    judges->plain_runs = (struct plain_runs){
        .intake = judges->intake,
        .timeouts = &engine->timeouts,
        .output = &records->output,
        .account = &records->account,
        .stats = &records->stats,
        .seeds = records->inputs.seeds,
    };
    records->inputs.seeds = (input_list){0};
    plain_runs_open(&judges->plain_runs);
    return plain_runs_of_seeds(&judges->plain_runs, SEED_RUNS_NS, error);
}

/* The campaign cannot start, but a seed that crashes on the plain binary is still a finding. */
static void save_crashing_seeds(struct judges *judges)
{
    struct records *records = judges->records;
    uint64_t before = records->output.shelves[SHELF_CRASHES].count;
    struct error ignored;
    if (!run_seeds_plainly(judges, &ignored))
        plain_runs_of_seeds(&judges->plain_runs, NS_PER_SECOND, &ignored);
    if (records->output.shelves[SHELF_CRASHES].count > before)
        notes_say(&judges->options->notes, "a seed crashes the plain binary; see %s/bugs",
                  records->output.directory);
}

static void open_referee(struct judges *judges)
{
    struct records *records = judges->records;
    struct engine *engine = judges->engine;
    judges->referee = (struct referee){
        .panel = &engine->panel,
        .plain_runs = &judges->plain_runs,
        .intake = judges->intake,
        .corpus = &records->corpus,
        .timeouts = &engine->timeouts,
        .odometer = &records->odometer,
        .account = &records->account,
        .stats = &records->stats,
        .notes = &judges->options->notes,
    };
    referee_open(&judges->referee);
}

int judges_run_first_inputs(struct judges *judges, struct error *error)
{
    const struct campaign_options *options = judges->options;
    struct records *records = judges->records;
    struct engine *engine = judges->engine;
    struct executor *executor = engine->rig.tracing.executor;
    struct seeding_options seeding = {
        .executor = executor,
        .opened_with = &engine->rig.options,
        .timeouts = &engine->timeouts,
        .wanted = engine->wanted,
        .intake = judges->intake,
        .queue = &judges->queue,
        .seeds_given = options->seeds != NULL,
        .max_size = options->max_size,
        .observer = &options->observer,
        .notes = &options->notes,
    };
    bool after_afl = records->before.start_time && !records->before.format_version;
    int code = intake_relearn(judges->intake, after_afl, &options->observer, error);
    if (code)
        return code;
    if (engine->mismatched)
        code = error_set(error, -EPROTO, "%s", engine->mismatch.message);
    else
        code = seeding_run(&seeding, &records->inputs, error);
    if (!code)
        code = target_check_coverage(
            engine->rig.options.program, novelty_totals(engine->novelty)->edges,
            engine->rig.target.argv, executor_point(executor), &options->notes, error);
    if (!code)
        code = run_seeds_plainly(judges, error);
    else if (code != -EINTR)
        save_crashing_seeds(judges);
    starting_inputs_free(&records->inputs);
    if (!code)
        open_referee(judges);
    return code;
}

void judges_close(struct judges *judges)
{
    plain_runs_close(&judges->plain_runs);
    intake_close(judges->intake);
    queue_close(&judges->queue);
    if (judges->heap_check)
        heap_check_destroy(judges->heap_check);
    fill_check_destroy(judges->fill_check);
    if (judges->triage)
        triage_close(judges->triage);
    if (judges->measure)
        measure_destroy(judges->measure);
}
