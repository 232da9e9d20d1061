#include "fuzz/engine.h"

#include <errno.h>
#include <stdio.h>

#include "fuzz/referee/referee.h"
#include "fuzz/run/chances.h"
#include "fuzz/run/lingering.h"
#include "fuzz/run/run_files.h"
#include "fuzz/run/target_check.h"

/* All later values derive from this one (fuzz/run/chances.h). */
static uint64_t first_chance(const struct campaign_options *options, const input_list *queue)
{
    if (options->chance != CHANCE_REAL)
        return options->chance;
    uint64_t drawn = chances_draw(&(struct rng){~options->random_seed});
    if (!queue->count || queue->items->chance == CHANCE_REAL)
        return drawn;
    /* Most of the queue then runs without a restart. */
    return chance_make(chance_date(drawn), chance_startup(queue->items->chance), (uint16_t)drawn);
}

/* A mismatch is reported only once the seeds have had their plain runs. */
static int choose_mode(struct engine *engine, struct records *records, const input_list *files,
                       struct error *error)
{
    TIME_SCOPE(&records->account, ACTIVITY_REFEREE);
    struct rig *rig = &engine->rig;
    struct lingering lingering = {&rig->target, &rig->options, engine->panel.notes};
    int code = lingering_decide(&lingering, rig->tracing.executor, files, error);
    if (!code)
        code = referee_check_start(&engine->panel, records->output.directory, files, error);
    engine->mismatched = code == -EPROTO;
    if (engine->mismatched)
        engine->mismatch = *error;
    return engine->mismatched ? 0 : MIN(code, 0);
}

static int open_executor(struct engine *engine, const struct campaign_options *options,
                         struct records *records, struct error *error)
{
    const struct starting_inputs *inputs = &records->inputs;
    const input_list *files = inputs->queue.count ? &inputs->queue : &inputs->seeds;
    engine->rig.options = (struct executor_options){
        .reset = options->reset,
        .sample = run_files_sample(files),
        .timeout_ns = engine->timeouts.hang_ns,
        .stop = options->stop,
        .chance = first_chance(options, &inputs->queue),
    };
    engine->rig.trial_files = *files;
    int code = rig_open(&engine->rig, &options->notes, error);
    if (!code)
        code = target_check_resuming(records->output.directory, engine->rig.target.argv,
                                     executor_status(engine->rig.tracing.executor).image,
                                     options->any_program, &options->notes, error);
    if (!code && engine->rig.mode == mode_usual())
        code = choose_mode(engine, records, files, error);
    if (code)
        return code;
    const struct mode *mode = engine->rig.mode;
    snprintf(records->stats.mode, sizeof records->stats.mode, "%s", mode->name);
    struct executor *executor = records->odometer.executor = engine->rig.tracing.executor;
    executor_set_sleep_limit(executor, engine->timeouts.limit_ns);
    engine->novelty = novelty_create(executor, engine->rig.options.program, engine->wanted);
    engine->reset_guard = (struct reset_guard){executor, engine->novelty, &options->notes,
                                               engine->rig.options.reset, mode->forks};
    return 0;
}

int engine_open(struct engine *engine, const struct campaign_options *options,
                const struct target *target, const struct mode *mode, struct records *records,
                struct error *error)
{
    *engine = (struct engine){
        .wanted = options->explore_crashes ? OUTCOME_CRASH : OUTCOME_EXIT,
        .timeouts = timeouts_make(options->timeout_ns, options->hang_ns),
        .rig = {*target, .modules = options->modules, .tracer = options->tracer, .mode = mode},
        .panel = {&engine->rig, &options->notes},
    };
    engine->rig.target.output_directory = options->root;
    return open_executor(engine, options, records, error);
}

void engine_close(struct engine *engine)
{
    panel_clear(&engine->panel);
    novelty_destroy(engine->novelty);
    rig_close(&engine->rig);
    free((void *)engine->rig.options.sample.data);
}
