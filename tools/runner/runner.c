#include "tools/runner/runner.h"

#include <errno.h>

#include "fuzz/referee/panel.h"
#include "fuzz/run/chances.h"
#include "fuzz/run/cpu.h"
#include "fuzz/run/lingering.h"
#include "tools/runner/stop.h"
#include "util/file.h"

uint64_t runner_chance(uint64_t chance)
{
    return chance ?: chances_draw(&(struct rng){0});
}

int runner_open(struct runner *runner, const struct target_options *options, struct bytes sample,
                uint64_t chance, const struct notes *notes, struct error *error)
{
    return runner_open_in(runner, mode_usual(), options, sample, chance, notes, error);
}

int runner_open_in(struct runner *runner, const struct mode *mode,
                   const struct target_options *options, struct bytes sample, uint64_t chance,
                   const struct notes *notes, struct error *error)
{
    *runner = (struct runner){
        .rig = {options->target, .modules = options->modules.items, .tracer = options->tracer,
                .mode = mode},
        .cpu_claim = -1,
    };
    runner->rig.options = (struct executor_options){
        .reset = options->reset,
        .sample = sample,
        .timeout_ns = options->timeout_ns,
        .stop = stop_on_signals(),
        .chance = runner_chance(chance),
    };
    int code = cpu_bind(CPU_ANY, &runner->cpu_claim, error);
    return code ? code : rig_open(&runner->rig, notes, error);
}

int runner_choose_mode(struct runner *runner, const input_list *files, const struct notes *notes,
                       struct error *error)
{
    struct panel panel = {&runner->rig, notes};
    struct lingering lingering = {&runner->rig.target, &runner->rig.options, notes};
    int code = lingering_decide(&lingering, runner->rig.tracing.executor, files, error);
    if (!code)
        code = panel_check_start(&panel, files, error);
    panel_clear(&panel);
    if (code == -EPROTO)
        notes_say(notes, "the results may be wrong, since %s", error->message);
    else if (code < 0)
        return code;
    executor_set_timeout(runner->rig.tracing.executor, runner->rig.options.timeout_ns);
    return 0;
}

void runner_close(struct runner *runner)
{
    if (!runner->rig.mode)
        return;
    rig_close(&runner->rig);
    file_cleanup(&runner->cpu_claim);
}
