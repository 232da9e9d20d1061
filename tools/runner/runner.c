#include "tools/runner/runner.h"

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
    *runner = (struct runner){.program = program_create(options->modules.items)};
    int code = cpu_bind(CPU_ANY, &runner->cpu_claim, error);
    if (code)
        return code;
    struct executor_options how = {
        .target = &options->target,
        .program = runner->program,
        .reset = options->reset,
        .sample = sample,
        .timeout_ns = options->timeout_ns,
        .stop = stop_on_signals(),
        .chance = runner_chance(chance),
    };
    return tracing_open(&runner->tracing, options->tracer, &how, notes, error);
}

void runner_close(struct runner *runner)
{
    if (!runner->program)
        return;
    tracing_close(&runner->tracing);
    program_destroy(runner->program);
    file_cleanup(&runner->cpu_claim);
}
