#include "fuzz/session.h"

#include <errno.h>

#include "fuzz/judges.h"
#include "fuzz/monitor/learning.h"
#include "fuzz/sources/import.h"
#include "fuzz/sources/reroll.h"
#include "fuzz/start_up.h"
#include "fuzz/visit.h"
#include "util/alloc.h"

/* The parts, in the order in which they are opened. Each is handed those that it uses. */
struct session {
    const struct campaign_options *options;
    struct records records;
    struct engine engine;
    struct judges judges;
    struct mopt mopt;
    struct monitor monitor;
    struct import import;
    struct reroll reroll;
    struct visitor visitor;
    struct start_up start_up;
    struct tracer_review review;
};

static void open_monitor(struct session *session)
{
    const struct campaign_options *options = session->options;
    struct records *records = &session->records;
    struct engine *engine = &session->engine;
    struct judges *judges = &session->judges;
    session->monitor = (struct monitor){
        .figures = {&records->stats, &records->before, &records->odometer, &records->account,
                    &records->output, &judges->queue, judges->triage, &engine->rig.tracing,
                    &engine->reset_guard, &engine->timeouts},
        .account = &records->account,
        .program = engine->rig.options.program,
        .mopt = &session->mopt,
        .observer = &options->observer,
        .command_line = options->command_line,
        .limits = &options->limits,
        .stop = options->stop,
        .crashes_at_start = records->output.shelves[SHELF_CRASHES].count,
    };
}

static int open_import(struct session *session, struct error *error)
{
    const struct campaign_options *options = session->options;
    struct records *records = &session->records;
    struct engine *engine = &session->engine;
    struct judges *judges = &session->judges;
    session->import = (struct import){
        .executor = engine->rig.tracing.executor,
        .timeouts = &engine->timeouts,
        .wanted = engine->wanted,
        .intake = judges->intake,
        .monitor = &session->monitor,
        .account = &records->account,
        .notes = &options->notes,
        .interval_ns = options->sync_ns,
    };
    struct sync_options how = {options->root, options->name, options->main, options->foreign};
    return options->no_sync ? 0 : import_open(&session->import, how, engine->rig.start_ns, error);
}

static void open_reroll(struct session *session, uint64_t random_seed)
{
    struct records *records = &session->records;
    struct engine *engine = &session->engine;
    struct judges *judges = &session->judges;
    session->reroll = (struct reroll){
        .executor = engine->rig.tracing.executor,
        .timeouts = &engine->timeouts,
        .wanted = engine->wanted,
        .intake = judges->intake,
        .corpus = &records->corpus,
        .odometer = &records->odometer,
        .account = &records->account,
    };
    reroll_open(&session->reroll, engine->rig.start_ns, random_seed);
}

static void open_visitor(struct session *session, struct rng *rng)
{
    const struct campaign_options *options = session->options;
    struct records *records = &session->records;
    struct engine *engine = &session->engine;
    struct judges *judges = &session->judges;
    session->visitor = (struct visitor){
        .executor = engine->rig.tracing.executor,
        .timeouts = &engine->timeouts,
        .wanted = engine->wanted,
        .queue = &judges->queue,
        .intake = judges->intake,
        .monitor = &session->monitor,
        .mopt = &session->mopt,
        .odometer = &records->odometer,
        .account = &records->account,
        .stats = &records->stats,
        .min_size = options->min_size,
        .max_size = options->max_size,
        .no_trim = options->no_trim,
        .only_ascii = options->only_ascii,
        .opened_with = &engine->rig.options,
    };
    struct executor_options solving = engine->rig.options;
    solving.timeout_ns = engine->timeouts.limit_ns;
    visitor_open(&session->visitor, options->no_solver ? NULL : &solving, rng, &options->notes);
}

static void open_review(struct session *session)
{
    struct rig *rig = &session->engine.rig;
    session->review.tracing = &rig->tracing;
    session->review.options = &rig->options;
    session->review.corpus = &session->records.corpus;
    session->review.notes = &session->options->notes;
    session->review.plan.is_open |= rig->tracer_was_raced;
}

/* Everything up to the first mutant. */
static int start(struct session *session, const struct session_end *last, struct error *error)
{
    const struct campaign_options *options = session->options;
    struct target target = *options->target;
    target.lingers |= last->lingers;
    target.parsers = last->parsers;
    int code = records_open(&session->records, options, error);
    if (code || (code = engine_open(&session->engine, options, &target, last->mode,
                                    &session->records, error)))
        return code;

    struct rng rng = {options->random_seed};
    judges_open(&session->judges, rng_next(&rng));
    mopt_init(&session->mopt, rng_next(&rng));
    open_monitor(session);
    if ((code = judges_run_first_inputs(&session->judges, error)) ||
        (code = output_describe(&session->records.output, options->target->argv,
                                options->command_line, error)) ||
        (code = open_import(session, error)))
        return code;
    open_visitor(session, &rng);
    open_reroll(session, rng_next(&rng));
    session->start_up = (struct start_up){&session->engine.rig, &session->records.output,
                                          &session->records.account};
    start_up_open(&session->start_up);
    open_review(session);
    if (session->records.before.format_version)
        learning_restore(session->records.output.directory, session->judges.queue.sched,
                         &session->mopt, &options->notes);
    return monitor_start(&session->monitor, error);
}

static int fuzz(struct session *session, struct error *error)
{
    for (;;) {
        int code = import_if_due(&session->import, error);
        if (code || (code = visit_next(&session->visitor, error)) ||
            (code = reroll_if_due(&session->reroll, error)) ||
            (code = intake_work(session->judges.intake, error)) ||
            (code = monitor_tick(&session->monitor, error)) ||
            (code = referee_work(&session->judges.referee, error)) ||
            (code = tracer_review_if_due(&session->review, error)))
            return code;
        start_up_store_if_due(&session->start_up);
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
        code = referee_finish(&session->judges.referee, error);
        if (!code)
            code = intake_finish(session->judges.intake, error);
        if (!code && session->options->final_sync)
            code = import_now(&session->import, error);
        if (!code)
            start_up_store_if_due(&session->start_up);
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
    judges_close(&session->judges);
    engine_close(&session->engine);
    records_close(&session->records);
}

int session_run(const struct campaign_options *options, struct session_end *end,
                struct error *error)
{
    AUTO_FREE struct session *session = alloc_zeroed(1, sizeof *session);
    session->options = options;
    session->judges = (struct judges){options, &session->records, &session->engine};
    session->review.plan = end->tracer;

    int code = start(session, end, error);
    if (!code)
        code = finish(session, fuzz(session, error), error);
    end->ending = session->monitor.ending;
    end->mode = session->engine.panel.better ?: session->engine.rig.mode;
    end->tracer = session->review.plan;
    end->lingers = session->engine.rig.target.lingers;
    end->parsers = session->engine.rig.target.parsers;
    if (code == -ERESTART)
        end->limits_left = monitor_limits_left(&session->monitor);
    release(session);
    return code;
}
