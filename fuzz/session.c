#include "fuzz/session.h"

#include <errno.h>
#include <stdio.h>

#include "fuzz/monitor/learning.h"
#include "fuzz/referee/referee.h"
#include "fuzz/run/chances.h"
#include "fuzz/run/run_files.h"
#include "fuzz/run/target_check.h"
#include "fuzz/sources/import.h"
#include "fuzz/sources/reroll.h"
#include "fuzz/sources/seeding.h"
#include "fuzz/visit.h"
#include "util/alloc.h"

/* Before fuzzing begins, the seeds' plain runs get this long. */
#define SEED_RUNS_NS (100 * NS_PER_MS)

/* The parts, in the order in which they are opened. Each is handed those that it uses. */
struct session {
    const struct campaign_options *options;
    enum outcome wanted; /* of the inputs in the queue */
    struct timeouts timeouts;

    struct output output;
    struct dictionary dictionary;
    struct corpus corpus;
    struct starting_inputs inputs;
    struct stats before, stats;
    struct odometer odometer;
    struct time_account account;

    struct rig rig;
    struct panel panel;
    bool mismatched; /* no mode matches the plain binary */
    struct error mismatch;
    struct novelty *novelty;
    struct reset_guard reset_guard;

    struct measure *measure;
    struct triage *triage;
    struct heap_check *heap_check; /* NULL if it is off */
    struct queue queue;
    struct intake *intake;
    struct plain_runs plain_runs;
    struct referee referee;

    struct mopt mopt;
    struct monitor monitor;
    struct import import;
    struct reroll reroll;
    struct visitor visitor;
};

static int open_files(struct session *session, struct error *error)
{
    const struct campaign_options *options = session->options;
    const struct notes *notes = &options->notes;
    int code = output_open(&session->output, options->root, options->name,
                           session->rig.target.extension, error);
    for (const char *const *path = options->dictionaries; !code && path && *path; path++)
        code = dictionary_load(&session->dictionary, *path, notes, error);
    if (!code)
        code = starting_inputs_add_queue(&session->inputs, &session->corpus, options->must_resume,
                                         notes, error);
    if (code)
        return code;
    return starting_inputs_add_seeds(&session->inputs, options->seeds, options->root, notes, error);
}

static void open_accounts(struct session *session)
{
    struct stats *before = &session->before;
    if (session->output.shelves[SHELF_QUEUE].count)
        stats_read(before, session->output.directory, &(struct error){0});
    session->stats =
        figures_carry_over(before, session->options->name, session->rig.target.argv[0]);
    uint64_t now = clock_ns();
    session->odometer = (struct odometer){before->run_time * 1000, before->execs_done, now};
    session->account = (struct time_account){now, ACTIVITY_CALIBRATION};
}

/* All later values derive from this one (fuzz/run/chances.h). */
static uint64_t first_chance(const struct session *session)
{
    if (session->options->chance != CHANCE_REAL)
        return session->options->chance;
    uint64_t drawn = chances_draw(&(struct rng){~session->options->random_seed});
    const input_list *queue = &session->inputs.queue;
    if (!queue->count || queue->items->chance == CHANCE_REAL)
        return drawn;
    /* Most of the queue then runs without a restart. */
    return chance_make(chance_date(drawn), chance_startup(queue->items->chance), (uint16_t)drawn);
}

/* A mismatch is reported only once the seeds have had their plain runs. */
static int choose_mode(struct session *session, const input_list *files, struct error *error)
{
    TIME_SCOPE(&session->account, ACTIVITY_REFEREE);
    int code = referee_check_start(&session->panel, session->output.directory, files, error);
    session->mismatched = code == -EPROTO;
    if (session->mismatched)
        session->mismatch = *error;
    if (code <= 0)
        return session->mismatched ? 0 : code;
    return rig_move(&session->rig, session->panel.better, error);
}

static int open_executor(struct session *session, struct error *error)
{
    const struct campaign_options *options = session->options;
    const struct starting_inputs *inputs = &session->inputs;
    const input_list *files = inputs->queue.count ? &inputs->queue : &inputs->seeds;
    session->rig.options = (struct executor_options){
        .reset = options->reset,
        .sample = run_files_sample(files),
        .timeout_ns = session->timeouts.hang_ns,
        .stop = options->stop,
        .chance = first_chance(session),
    };
    int code = rig_open(&session->rig, &options->notes, error);
    if (!code)
        code = target_check_resuming(session->output.directory, session->rig.target.argv,
                                     executor_status(session->rig.tracing.executor).image,
                                     options->any_program, &options->notes, error);
    if (!code && session->rig.mode == mode_usual())
        code = choose_mode(session, files, error);
    if (code)
        return code;
    const struct mode *mode = session->rig.mode;
    snprintf(session->stats.mode, sizeof session->stats.mode, "%s", mode->name);
    struct executor *executor = session->odometer.executor = session->rig.tracing.executor;
    executor_set_sleep_limit(executor, session->timeouts.limit_ns);
    session->novelty = novelty_create(executor, session->rig.options.program, session->wanted);
    session->reset_guard = (struct reset_guard){executor, session->novelty, &options->notes,
                                                session->rig.options.reset, mode->forks};
    return 0;
}

static void open_intake(struct session *session, uint64_t random_seed)
{
    const struct campaign_options *options = session->options;
    session->measure = measure_create(session->rig.options.program);
    session->triage = triage_open(&(struct triage_options){
        &session->rig.target, session->rig.options.program, session->output.directory,
        options->stop, options->no_heap_check, executor_point(session->rig.tracing.executor)});
    if (!options->no_heap_check && !options->explore_crashes)
        session->heap_check =
            heap_check_create(&session->rig.options, session->triage, &options->notes);
    session->queue = (struct queue){
        .corpus = &session->corpus,
        .novelty = session->novelty,
        .seen = executor_seen(session->rig.tracing.executor, session->wanted),
        .measure = session->measure,
        .dictionary = &session->dictionary,
        .heap_check = session->heap_check,
        .stats = &session->stats,
    };
    queue_open(&session->queue, &options->sched, random_seed);
    session->intake = intake_open(&(struct intake_options){
        .executor = session->rig.tracing.executor,
        .program = session->rig.options.program,
        .novelty = session->novelty,
        .reset_guard = &session->reset_guard,
        .timeouts = &session->timeouts,
        .wanted = session->wanted,
        .queue = &session->queue,
        .triage = session->triage,
        .output = &session->output,
        .odometer = &session->odometer,
        .account = &session->account,
        .stats = &session->stats,
        .notes = &options->notes,
    });
}

static void open_monitor(struct session *session)
{
    const struct campaign_options *options = session->options;
    session->monitor = (struct monitor){
        .figures = {&session->stats, &session->before, &session->odometer, &session->account,
                    &session->output, &session->queue, session->triage, &session->rig.tracing,
                    &session->reset_guard, &session->timeouts},
        .account = &session->account,
        .program = session->rig.options.program,
        .mopt = &session->mopt,
        .observer = &options->observer,
        .command_line = options->command_line,
        .limits = &options->limits,
        .stop = options->stop,
        .crashes_at_start = session->output.shelves[SHELF_CRASHES].count,
    };
}

static int run_seeds_plainly(struct session *session, struct error *error)
{
    TIME_SCOPE(&session->account, ACTIVITY_REFEREE);
    session->plain_runs = (struct plain_runs){
        .intake = session->intake,
        .timeouts = &session->timeouts,
        .output = &session->output,
        .account = &session->account,
        .stats = &session->stats,
        .seeds = session->inputs.seeds,
    };
    session->inputs.seeds = (input_list){0};
    plain_runs_open(&session->plain_runs);
    return plain_runs_of_seeds(&session->plain_runs, SEED_RUNS_NS, error);
}

/* The campaign cannot start, but a seed that crashes on the plain binary is still a finding. */
static void save_crashing_seeds(struct session *session)
{
    uint64_t before = session->output.shelves[SHELF_CRASHES].count;
    struct error ignored;
    if (!run_seeds_plainly(session, &ignored))
        plain_runs_of_seeds(&session->plain_runs, NS_PER_SECOND, &ignored);
    if (session->output.shelves[SHELF_CRASHES].count > before)
        notes_say(&session->options->notes, "a seed crashes the plain binary; see %s/bugs",
                  session->output.directory);
}

/* What earlier sessions left, and the seeds. */
static int run_first_inputs(struct session *session, struct error *error)
{
    const struct campaign_options *options = session->options;
    struct executor *executor = session->rig.tracing.executor;
    struct seeding_options seeding = {
        .executor = executor,
        .opened_with = &session->rig.options,
        .timeouts = &session->timeouts,
        .wanted = session->wanted,
        .intake = session->intake,
        .queue = &session->queue,
        .seeds_given = options->seeds != NULL,
        .max_size = options->max_size,
        .observer = &options->observer,
        .notes = &options->notes,
    };
    bool after_afl = session->before.start_time && !session->before.format_version;
    int code = intake_relearn(session->intake, after_afl, &options->observer, error);
    if (code)
        return code;
    if (session->mismatched)
        code = error_set(error, -EPROTO, "%s", session->mismatch.message);
    else
        code = seeding_run(&seeding, &session->inputs, error);
    if (!code)
        code = target_check_coverage(
            session->rig.options.program, novelty_totals(session->novelty)->edges,
            session->rig.target.argv, executor_status(executor).image, &options->notes, error);
    if (!code)
        code = run_seeds_plainly(session, error);
    else if (code != -EINTR)
        save_crashing_seeds(session);
    starting_inputs_free(&session->inputs);
    return code;
}

static void open_referee(struct session *session)
{
    session->referee = (struct referee){
        .panel = &session->panel,
        .plain_runs = &session->plain_runs,
        .intake = session->intake,
        .corpus = &session->corpus,
        .timeouts = &session->timeouts,
        .odometer = &session->odometer,
        .account = &session->account,
        .stats = &session->stats,
        .notes = &session->options->notes,
    };
    referee_open(&session->referee);
}

static int open_import(struct session *session, struct error *error)
{
    const struct campaign_options *options = session->options;
    session->import = (struct import){
        .executor = session->rig.tracing.executor,
        .timeouts = &session->timeouts,
        .wanted = session->wanted,
        .intake = session->intake,
        .monitor = &session->monitor,
        .account = &session->account,
        .notes = &options->notes,
        .interval_ns = options->sync_ns,
    };
    struct sync_options how = {options->root, options->name, options->main, options->foreign};
    return options->no_sync ? 0 : import_open(&session->import, how, session->rig.start_ns, error);
}

static void open_reroll(struct session *session, uint64_t random_seed)
{
    session->reroll = (struct reroll){
        .executor = session->rig.tracing.executor,
        .timeouts = &session->timeouts,
        .wanted = session->wanted,
        .intake = session->intake,
        .corpus = &session->corpus,
        .odometer = &session->odometer,
        .account = &session->account,
    };
    reroll_open(&session->reroll, session->rig.start_ns, random_seed);
}

static void open_visitor(struct session *session, struct rng *rng)
{
    const struct campaign_options *options = session->options;
    session->visitor = (struct visitor){
        .executor = session->rig.tracing.executor,
        .timeouts = &session->timeouts,
        .wanted = session->wanted,
        .queue = &session->queue,
        .intake = session->intake,
        .monitor = &session->monitor,
        .mopt = &session->mopt,
        .odometer = &session->odometer,
        .account = &session->account,
        .stats = &session->stats,
        .min_size = options->min_size,
        .max_size = options->max_size,
        .no_trim = options->no_trim,
    };
    struct executor_options solving = session->rig.options;
    solving.timeout_ns = session->timeouts.limit_ns;
    visitor_open(&session->visitor, options->no_solver ? NULL : &solving, rng, &options->notes);
}

/* Everything up to the first mutant. */
static int start(struct session *session, struct error *error)
{
    const struct campaign_options *options = session->options;
    int code = open_files(session, error);
    if (code)
        return code;
    open_accounts(session);
    if ((code = open_executor(session, error)))
        return code;

    struct rng rng = {options->random_seed};
    open_intake(session, rng_next(&rng));
    mopt_init(&session->mopt, rng_next(&rng));
    open_monitor(session);
    if ((code = run_first_inputs(session, error)) ||
        (code = output_describe(&session->output, session->rig.target.argv, options->command_line,
                                error)) ||
        (code = open_import(session, error)))
        return code;
    open_visitor(session, &rng);
    open_reroll(session, rng_next(&rng));
    open_referee(session);
    if (session->before.format_version)
        learning_restore(session->output.directory, session->queue.sched, &session->mopt,
                         &options->notes);
    return monitor_start(&session->monitor, error);
}

static int fuzz(struct session *session, struct error *error)
{
    for (;;) {
        int code = import_if_due(&session->import, error);
        if (code || (code = visit_next(&session->visitor, error)) ||
            (code = reroll_if_due(&session->reroll, error)) ||
            (code = intake_work(session->intake, error)) ||
            (code = monitor_tick(&session->monitor, error)) ||
            (code = referee_work(&session->referee, error)))
            return code;
        if (session->options->limits.first_visit) {
            session->monitor.ending = ENDING_VISIT;
            return -EINTR;
        }
    }
}

/* After a failure only the figures are written, and that may fail too. */
static int finish(struct session *session, int code, struct error *error)
{
    session->monitor.finishing = true;
    if (code == -EINTR) {
        *session->options->stop = 0;
        code = referee_finish(&session->referee, error);
        if (!code)
            code = intake_finish(session->intake, error);
        if (!code && session->options->final_sync)
            code = import_now(&session->import, error);
    }
    if (code && code != -EINTR) {
        monitor_finish(&session->monitor, &(struct error){0});
        return code;
    }
    return monitor_finish(&session->monitor, error);
}

static void release(struct session *session)
{
    visitor_close(&session->visitor);
    import_close(&session->import);
    plain_runs_close(&session->plain_runs);
    panel_clear(&session->panel);
    intake_close(session->intake);
    queue_close(&session->queue);
    if (session->heap_check)
        heap_check_destroy(session->heap_check);
    if (session->triage)
        triage_close(session->triage);
    if (session->measure)
        measure_destroy(session->measure);
    novelty_destroy(session->novelty);
    rig_close(&session->rig);
    free((void *)session->rig.options.sample.data);
    starting_inputs_free(&session->inputs);
    corpus_free(&session->corpus);
    dictionary_free(&session->dictionary);
    output_close(&session->output);
}

int session_run(const struct campaign_options *options, struct session_end *end,
                struct error *error)
{
    AUTO_FREE struct session *session = alloc_zeroed(1, sizeof *session);
    *session = (struct session){
        .options = options,
        .wanted = options->explore_crashes ? OUTCOME_CRASH : OUTCOME_EXIT,
        .timeouts = timeouts_make(options->timeout_ns, options->hang_ns),
        .corpus = {&session->output},
        .rig = {*options->target, .modules = options->modules, .tracer = options->tracer,
                .mode = end->mode},
        .panel = {&session->rig, &options->notes},
    };
    session->rig.target.output_directory = options->root;

    int code = start(session, error);
    if (!code)
        code = finish(session, fuzz(session, error), error);
    end->ending = session->monitor.ending;
    end->mode = session->panel.better;
    if (code == -ERESTART)
        end->limits_left = monitor_limits_left(&session->monitor);
    release(session);
    return code;
}
