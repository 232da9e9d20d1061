#include <errno.h>
#include <string.h>

#include "fuzz/campaign_parts.h"
#include "fuzz/run/run_files.h"
#include "util/alloc.h"
#include "util/clock.h"

#define DEFAULT_HANG_NS NS_PER_SECOND

static struct timeouts first_timeouts(const struct campaign_options *options)
{
    uint64_t hang = MAX(options->timeout_ns, options->hang_ns ? options->hang_ns : DEFAULT_HANG_NS);
    uint64_t limit = options->timeout_ns ? options->timeout_ns : hang;
    return (struct timeouts){limit, limit, hang};
}

static int load_dictionaries(struct campaign *campaign, struct error *error)
{
    const struct campaign_options *options = campaign->options;
    int code = 0;
    for (const char *const *path = options->dictionaries; !code && path && *path; path++)
        code = dictionary_load(&campaign->dictionary, *path, &options->notes, error);
    return code;
}

static int open_executor(struct campaign *campaign, struct bytes sample, struct error *error)
{
    const struct campaign_options *options = campaign->options;
    campaign->program = program_create(options->modules);
    campaign->executor_options = (struct executor_options){
        .target = &campaign->target,
        .program = campaign->program,
        .reset = options->reset,
        .sample = sample,
        .timeout_ns = campaign->timeouts.hang_ns,
        .stop = options->stop,
    };
    int code = tracing_open(&campaign->tracing, options->tracer, &campaign->executor_options,
                            &options->notes, error);
    campaign->executor = campaign->tracing.executor;
    return code;
}

static void create_mutators(struct campaign *campaign, struct rng *rng)
{
    const struct campaign_options *options = campaign->options;
    campaign->havoc = havoc_create(&(struct havoc_options){
        .min_size = options->min_size,
        .max_size = options->max_size,
        .random_seed = rng_next(rng),
        .dictionary = &campaign->dictionary,
        .mopt = &campaign->mopt,
        .donor = visit_donor,
        .context = campaign,
    });
    if (options->no_solver)
        return;
    campaign->solver = solver_create(&(struct solver_options){
        .executor = campaign->executor_options,
        .min_size = options->min_size,
        .max_size = options->max_size,
        .random_seed = rng_next(rng),
        .dictionary = &campaign->dictionary,
        .account = &campaign->account,
        .notes = options->notes,
        .try_inputs = visit_try_inputs,
        .context = campaign,
    });
}

static int open_sync(struct campaign *campaign, struct error *error)
{
    const struct campaign_options *options = campaign->options;
    struct sync_options how = {options->root,    options->name, options->main,
                               options->foreign, intake_import, campaign};
    return options->no_sync ? 0 : sync_open(&campaign->sync, &how, error);
}

/* Everything up to the first mutant. */
static int start(struct campaign *campaign, struct starting_inputs *inputs, struct error *error)
{
    const struct campaign_options *options = campaign->options;
    int code = output_open(&campaign->output, options->root, options->name,
                           campaign->target.extension, error);
    if (code || (code = load_dictionaries(campaign, error)) ||
        (code = seeding_list(campaign, inputs, error)))
        return code;
    monitor_open(campaign);
    struct bytes sample = run_files_sample(inputs->queue.count ? &inputs->queue : &inputs->seeds);
    if ((code = open_executor(campaign, sample, error)))
        return code;

    struct rng rng = {options->random_seed};
    campaign->novelty = novelty_create(campaign->executor, campaign->program, campaign->wanted);
    campaign->measure = measure_create(campaign->program);
    campaign->sched = sched_create(&options->sched, rng_next(&rng), intake_reassess, campaign);
    mopt_init(&campaign->mopt, rng_next(&rng));
    faults_open(campaign);
    if ((code = faults_resume(campaign, error)) || (code = seeding_run(campaign, inputs, error)) ||
        (code = output_describe(&campaign->output, campaign->target.argv, options->command_line,
                                error)) ||
        (code = open_sync(campaign, error)))
        return code;
    campaign->executor_options.timeout_ns = campaign->timeouts.limit_ns;
    create_mutators(campaign, &rng);
    return monitor_start(campaign, error);
}

/* Listing other queues gets a fiftieth of the time, unless the user has set the interval. */
static int sync_if_due(struct campaign *campaign, struct error *error)
{
    uint64_t started = clock_ns();
    if (!campaign->sync || started < campaign->sync_due_ns)
        return 0;
    TIME_SCOPE(&campaign->account, ACTIVITY_SYNCING);
    campaign->sync_due_ns = started; /* intake_import() adds the time that it takes */
    int code = sync_round(campaign->sync, error);
    uint64_t now = clock_ns(), listing = now - campaign->sync_due_ns;
    uint64_t interval = campaign->options->sync_ns;
    campaign->sync_due_ns = now + (interval ? interval : MAX(NS_PER_SECOND, listing * 50));
    return code;
}

static int fuzz(struct campaign *campaign, struct error *error)
{
    for (;;) {
        int code = sync_if_due(campaign, error);
        if (code || (code = visit_next(campaign, error)) || (code = faults_work(campaign, error)) ||
            (code = monitor_tick(campaign, error)))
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
    campaign->visited = SEED_NONE;
    if (code == -EINTR) {
        *campaign->options->stop = 0;
        code = faults_finish(campaign, error);
        if (!code && campaign->sync && campaign->options->final_sync)
            code = sync_round(campaign->sync, error);
    }
    if (code && code != -EINTR) {
        monitor_finish(campaign, &(struct error){0});
        return code;
    }
    return monitor_finish(campaign, error);
}

static void release(struct campaign *campaign)
{
    sync_close(campaign->sync);
    if (campaign->solver)
        solver_destroy(campaign->solver);
    if (campaign->havoc)
        havoc_destroy(campaign->havoc);
    faults_close(&campaign->faults);
    if (campaign->sched) {
        sched_destroy(campaign->sched);
        measure_destroy(campaign->measure);
    }
    novelty_destroy(campaign->novelty);
    tracing_close(&campaign->tracing);
    if (campaign->program)
        program_destroy(campaign->program);
    free((void *)campaign->executor_options.sample.data);
    dictionary_free(&campaign->dictionary);
    table_free(&campaign->dismissed);
    array_free(&campaign->edge_ids);
    corpus_free(&campaign->corpus);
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
        .timeouts = first_timeouts(options),
        .corpus = {&campaign->output},
        .visited = SEED_NONE,
        .audits = {.percent = 1, .advance_ns = 20 * NS_PER_MS},
        .replacements = {.percent = 2, .advance_ns = 20 * NS_PER_MS},
    };
    campaign->target.output_directory = options->root;

    struct starting_inputs inputs = {0};
    int code = start(campaign, &inputs, error);
    listing_free_inputs(&inputs.queue);
    listing_free_inputs(&inputs.seeds);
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
