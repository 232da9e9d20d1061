#include "fuzz/campaign.h"

#include <errno.h>

#include "fuzz/monitor/learning.h"
#include "fuzz/run/chances.h"
#include "fuzz/run/run_files.h"
#include "fuzz/run/target_check.h"
#include "fuzz/sources/import.h"
#include "fuzz/sources/reroll.h"
#include "fuzz/sources/seeding.h"
#include "fuzz/visit.h"
#include "util/alloc.h"

/* The parts, in the order in which they are opened. Each is handed those that it uses. */
struct campaign {
    const struct campaign_options *options;
    struct target target;
    enum outcome wanted; /* of the inputs in the queue */
    struct timeouts timeouts;

    struct output output;
    struct dictionary dictionary;
    struct corpus corpus;
    struct starting_inputs inputs;
    struct stats before, stats;
    struct odometer odometer;
    struct time_account account;

    struct program *program;
    struct executor_options executor_options;
    struct tracing tracing;
    uint64_t start_ns; /* about how long the target takes to start */
    struct novelty *novelty;
    struct reset_guard reset_guard;

    struct measure *measure;
    struct triage *triage;
    struct heap_check *heap_check; /* NULL if it is off */
    struct queue queue;
    struct intake *intake;

    struct mopt mopt;
    struct monitor monitor;
    struct import import;
    struct reroll reroll;
    struct visitor visitor;
};

static int open_files(struct campaign *campaign, struct error *error)
{
    const struct campaign_options *options = campaign->options;
    const struct notes *notes = &options->notes;
    int code = output_open(&campaign->output, options->root, options->name,
                           campaign->target.extension, error);
    for (const char *const *path = options->dictionaries; !code && path && *path; path++)
        code = dictionary_load(&campaign->dictionary, *path, notes, error);
    if (!code)
        code = starting_inputs_add_queue(&campaign->inputs, &campaign->corpus, options->must_resume,
                                         notes, error);
    if (code)
        return code;
    return starting_inputs_add_seeds(&campaign->inputs, options->seeds, options->root, notes,
                                     error);
}

static void open_accounts(struct campaign *campaign)
{
    struct stats *before = &campaign->before;
    if (campaign->output.shelves[SHELF_QUEUE].count)
        stats_read(before, campaign->output.directory, &(struct error){0});
    campaign->stats = figures_carry_over(before, campaign->options->name, campaign->target.argv[0]);
    uint64_t now = clock_ns();
    campaign->odometer = (struct odometer){before->run_time * 1000, before->execs_done, now};
    campaign->account = (struct time_account){now, ACTIVITY_CALIBRATION};
}

/* All later values derive from this one (fuzz/run/chances.h). */
static uint64_t first_chance(const struct campaign *campaign)
{
    if (campaign->options->chance != CHANCE_REAL)
        return campaign->options->chance;
    uint64_t drawn = chances_draw(&(struct rng){~campaign->options->random_seed});
    const input_list *queue = &campaign->inputs.queue;
    if (!queue->count || queue->items->chance == CHANCE_REAL)
        return drawn;
    /* Most of the queue then runs without a restart. */
    return chance_make(chance_date(drawn), chance_startup(queue->items->chance), (uint16_t)drawn);
}

static int open_executor(struct campaign *campaign, struct error *error)
{
    const struct campaign_options *options = campaign->options;
    const struct starting_inputs *inputs = &campaign->inputs;
    campaign->program = program_create(options->modules);
    campaign->executor_options = (struct executor_options){
        .target = &campaign->target,
        .program = campaign->program,
        .reset = options->reset,
        .sample = run_files_sample(inputs->queue.count ? &inputs->queue : &inputs->seeds),
        .timeout_ns = campaign->timeouts.hang_ns,
        .stop = options->stop,
        .chance = first_chance(campaign),
    };
    uint64_t started = clock_ns();
    int code = tracing_open(&campaign->tracing, options->tracer, &campaign->executor_options,
                            &options->notes, error);
    if (code)
        return code;
    campaign->start_ns = (clock_ns() - started) / 2; /* the first launch only looks for the input */
    struct executor *executor = campaign->odometer.executor = campaign->tracing.executor;
    executor_set_sleep_limit(executor, campaign->timeouts.limit_ns);
    campaign->novelty = novelty_create(executor, campaign->program, campaign->wanted);
    campaign->reset_guard =
        (struct reset_guard){executor, campaign->novelty, &options->notes, options->reset};
    return target_check_resuming(campaign->output.directory, campaign->target.argv,
                                 executor_status(executor).image, options->any_program,
                                 &options->notes, error);
}

static void open_intake(struct campaign *campaign, uint64_t random_seed)
{
    const struct campaign_options *options = campaign->options;
    campaign->measure = measure_create(campaign->program);
    campaign->triage = triage_open(&(struct triage_options){&campaign->target, campaign->program,
                                                            campaign->output.directory,
                                                            options->stop, options->no_heap_check});
    if (!options->no_heap_check && !options->explore_crashes)
        campaign->heap_check =
            heap_check_create(&campaign->executor_options, campaign->triage, &options->notes);
    campaign->queue = (struct queue){
        .corpus = &campaign->corpus,
        .novelty = campaign->novelty,
        .seen = executor_seen(campaign->tracing.executor, campaign->wanted),
        .measure = campaign->measure,
        .dictionary = &campaign->dictionary,
        .heap_check = campaign->heap_check,
        .stats = &campaign->stats,
    };
    queue_open(&campaign->queue, &options->sched, random_seed);
    campaign->intake = intake_open(&(struct intake_options){
        .executor = campaign->tracing.executor,
        .program = campaign->program,
        .novelty = campaign->novelty,
        .reset_guard = &campaign->reset_guard,
        .timeouts = &campaign->timeouts,
        .wanted = campaign->wanted,
        .queue = &campaign->queue,
        .triage = campaign->triage,
        .output = &campaign->output,
        .odometer = &campaign->odometer,
        .account = &campaign->account,
        .stats = &campaign->stats,
        .notes = &options->notes,
    });
}

static void open_monitor(struct campaign *campaign)
{
    const struct campaign_options *options = campaign->options;
    campaign->monitor = (struct monitor){
        .figures = {&campaign->stats, &campaign->before, &campaign->odometer, &campaign->account,
                    &campaign->output, &campaign->queue, campaign->triage, &campaign->tracing,
                    &campaign->reset_guard, &campaign->timeouts},
        .account = &campaign->account,
        .program = campaign->program,
        .mopt = &campaign->mopt,
        .observer = &options->observer,
        .command_line = options->command_line,
        .limits = &options->limits,
        .stop = options->stop,
        .crashes_at_start = campaign->output.shelves[SHELF_CRASHES].count,
    };
}

/* What earlier sessions left, and the seeds. */
static int run_first_inputs(struct campaign *campaign, struct error *error)
{
    const struct campaign_options *options = campaign->options;
    struct executor *executor = campaign->tracing.executor;
    struct seeding_options seeding = {
        .executor = executor,
        .opened_with = &campaign->executor_options,
        .timeouts = &campaign->timeouts,
        .wanted = campaign->wanted,
        .intake = campaign->intake,
        .queue = &campaign->queue,
        .seeds_given = options->seeds != NULL,
        .max_size = options->max_size,
        .observer = &options->observer,
        .notes = &options->notes,
    };
    bool after_afl = campaign->before.start_time && !campaign->before.format_version;
    int code = intake_relearn(campaign->intake, after_afl, &options->observer, error);
    if (!code)
        code = seeding_run(&seeding, &campaign->inputs, error);
    starting_inputs_free(&campaign->inputs);
    if (code)
        return code;
    return target_check_coverage(campaign->program, novelty_totals(campaign->novelty)->edges,
                                 campaign->target.argv, executor_status(executor).image,
                                 &options->notes, error);
}

static int open_import(struct campaign *campaign, struct error *error)
{
    const struct campaign_options *options = campaign->options;
    campaign->import = (struct import){
        .executor = campaign->tracing.executor,
        .timeouts = &campaign->timeouts,
        .wanted = campaign->wanted,
        .intake = campaign->intake,
        .monitor = &campaign->monitor,
        .account = &campaign->account,
        .notes = &options->notes,
        .interval_ns = options->sync_ns,
    };
    struct sync_options how = {options->root, options->name, options->main, options->foreign};
    return options->no_sync ? 0 : import_open(&campaign->import, how, campaign->start_ns, error);
}

static void open_reroll(struct campaign *campaign, uint64_t random_seed)
{
    campaign->reroll = (struct reroll){
        .executor = campaign->tracing.executor,
        .timeouts = &campaign->timeouts,
        .wanted = campaign->wanted,
        .intake = campaign->intake,
        .corpus = &campaign->corpus,
        .odometer = &campaign->odometer,
        .account = &campaign->account,
    };
    reroll_open(&campaign->reroll, campaign->start_ns, random_seed);
}

static void open_visitor(struct campaign *campaign, struct rng *rng)
{
    const struct campaign_options *options = campaign->options;
    campaign->visitor = (struct visitor){
        .executor = campaign->tracing.executor,
        .timeouts = &campaign->timeouts,
        .wanted = campaign->wanted,
        .queue = &campaign->queue,
        .intake = campaign->intake,
        .monitor = &campaign->monitor,
        .mopt = &campaign->mopt,
        .odometer = &campaign->odometer,
        .account = &campaign->account,
        .stats = &campaign->stats,
        .min_size = options->min_size,
        .max_size = options->max_size,
        .no_trim = options->no_trim,
    };
    struct executor_options solving = campaign->executor_options;
    solving.timeout_ns = campaign->timeouts.limit_ns;
    visitor_open(&campaign->visitor, options->no_solver ? NULL : &solving, rng, &options->notes);
}

/* Everything up to the first mutant. */
static int start(struct campaign *campaign, struct error *error)
{
    const struct campaign_options *options = campaign->options;
    int code = open_files(campaign, error);
    if (code)
        return code;
    open_accounts(campaign);
    if ((code = open_executor(campaign, error)))
        return code;

    struct rng rng = {options->random_seed};
    open_intake(campaign, rng_next(&rng));
    mopt_init(&campaign->mopt, rng_next(&rng));
    open_monitor(campaign);
    if ((code = run_first_inputs(campaign, error)) ||
        (code = output_describe(&campaign->output, campaign->target.argv, options->command_line,
                                error)) ||
        (code = open_import(campaign, error)))
        return code;
    open_visitor(campaign, &rng);
    open_reroll(campaign, rng_next(&rng));
    if (campaign->before.format_version)
        learning_restore(campaign->output.directory, campaign->queue.sched, &campaign->mopt,
                         &options->notes);
    return monitor_start(&campaign->monitor, error);
}

static int fuzz(struct campaign *campaign, struct error *error)
{
    for (;;) {
        int code = import_if_due(&campaign->import, error);
        if (code || (code = visit_next(&campaign->visitor, error)) ||
            (code = reroll_if_due(&campaign->reroll, error)) ||
            (code = intake_work(campaign->intake, error)) ||
            (code = monitor_tick(&campaign->monitor, error)))
            return code;
        if (campaign->options->limits.first_visit) {
            campaign->monitor.ending = ENDING_VISIT;
            return -EINTR;
        }
    }
}

/* After a failure only the figures are written, and that may fail too. */
static int finish(struct campaign *campaign, int code, struct error *error)
{
    campaign->monitor.finishing = true;
    if (code == -EINTR) {
        *campaign->options->stop = 0;
        code = intake_finish(campaign->intake, error);
        if (!code && campaign->options->final_sync)
            code = import_now(&campaign->import, error);
    }
    if (code && code != -EINTR) {
        monitor_finish(&campaign->monitor, &(struct error){0});
        return code;
    }
    return monitor_finish(&campaign->monitor, error);
}

static void release(struct campaign *campaign)
{
    visitor_close(&campaign->visitor);
    import_close(&campaign->import);
    intake_close(campaign->intake);
    queue_close(&campaign->queue);
    if (campaign->heap_check)
        heap_check_destroy(campaign->heap_check);
    if (campaign->triage)
        triage_close(campaign->triage);
    if (campaign->measure)
        measure_destroy(campaign->measure);
    novelty_destroy(campaign->novelty);
    tracing_close(&campaign->tracing);
    if (campaign->program)
        program_destroy(campaign->program);
    free((void *)campaign->executor_options.sample.data);
    starting_inputs_free(&campaign->inputs);
    corpus_free(&campaign->corpus);
    dictionary_free(&campaign->dictionary);
    output_close(&campaign->output);
}

int campaign_run(const struct campaign_options *options, enum campaign_ending *ending,
                 struct error *error)
{
    AUTO_FREE struct campaign *campaign = alloc_zeroed(1, sizeof *campaign);
    *campaign = (struct campaign){
        .options = options,
        .target = *options->target,
        .wanted = options->explore_crashes ? OUTCOME_CRASH : OUTCOME_EXIT,
        .timeouts = timeouts_make(options->timeout_ns, options->hang_ns),
        .corpus = {&campaign->output},
    };
    campaign->target.output_directory = options->root;

    int code = start(campaign, error);
    if (!code)
        code = finish(campaign, fuzz(campaign, error), error);
    *ending = campaign->monitor.ending;
    release(campaign);
    if (code == -ENOSPC || code == -EDQUOT)
        return error_set(error, code,
                         "%s. The disk is full; all that was saved is whole. Free some space and "
                         "run the same command to resume",
                         error->message);
    if (code == -EFBIG)
        return error_set(error, code, "%s; lift the limit of 'ulimit -f'", error->message);
    return code == -EINTR ? 0 : code;
}
