#include "tools/runner/runner.h"

#include <errno.h>

#include "fuzz/referee/panel.h"
#include "fuzz/run/chances.h"
#include "fuzz/run/cpu.h"
#include "tools/runner/stop.h"
#include "util/file.h"

uint64_t runner_chance(uint64_t chance)
{
    return chance ?: chances_draw(&(struct rng){0});
}

int runner_open(struct runner *runner, const struct target_options *options, struct bytes sample,
                uint64_t chance, const struct notes *notes, struct error *error)
{
    *runner = (struct runner){options->target, .program = program_create(options->modules.items)};
    int code = cpu_bind(CPU_ANY, &runner->cpu_claim, error);
    if (code)
        return code;
    runner->options = (struct executor_options){
        .target = &runner->target,
        .program = runner->program,
        .reset = options->reset,
        .sample = sample,
        .timeout_ns = options->timeout_ns,
        .stop = stop_on_signals(),
        .chance = runner_chance(chance),
    };
    return tracing_open(&runner->tracing, options->tracer, &runner->options, notes, error);
}

int runner_choose_mode(struct runner *runner, const struct target_options *options,
                       const input_list *files, const struct notes *notes, struct error *error)
{
    struct panel panel = {&runner->tracing, &runner->options, options->modules.items, mode_usual(),
                          notes};
    int code = panel_check_start(&panel, files, error);
    panel_clear(&panel);
    executor_set_timeout(runner->tracing.executor, runner->options.timeout_ns);
    if (code == -EPROTO)
        notes_say(notes, "the results may be wrong, since %s", error->message);
    if (code <= 0)
        return code == -EPROTO ? 0 : code;
    enum tracer_choice tracer = runner->tracing.choice;
    tracing_close(&runner->tracing);
    program_destroy(runner->program);
    runner->options.program = runner->program = program_create(options->modules.items);
    mode_apply(panel.mode, &runner->target, &runner->options);
    return tracing_open(&runner->tracing, tracer, &runner->options, notes, error);
}

void runner_close(struct runner *runner)
{
    if (!runner->program)
        return;
    tracing_close(&runner->tracing);
    program_destroy(runner->program);
    file_cleanup(&runner->cpu_claim);
}
