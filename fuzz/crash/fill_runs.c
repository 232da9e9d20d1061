#include "fuzz/crash/fill_runs.h"

#include <errno.h>

#include "forkserver/command.h"
#include "forkserver/harness.h"
#include "forkserver/routes.h"
#include "fuzz/run/chances.h"
#include "util/alloc.h"

/* For the start-up, which is part of each run here. */
#define STARTING_NS NS_PER_SECOND

void fill_runs_close(struct fill_runs *runs)
{
    executor_close(runs->executor);
    if (runs->options.tracer)
        runs->options.tracer->destroy(runs->options.tracer);
    if (runs->options.program)
        program_destroy(runs->options.program);
    free(runs->obstacle);
}

static bool is_exempt(const struct module *module)
{
    return harness_has_shadow_memory(module) || module_is_go(module);
}

bool fill_runs_see_unset(struct fill_runs *runs)
{
    if (!runs->is_judged)
        runs->is_exempt = command_any_module(
            runs->setup->target, runs->options.program ?: runs->setup->program, is_exempt);
    runs->is_judged = true;
    return !runs->is_exempt;
}

/* A function's frames all come after the snapshot, and a server takes too long to start. */
static enum snapshot_choice choose_snapshot(const struct target *target)
{
    if (route_of(target)->kind != ROUTE_FILE)
        return target->snapshot;
    bool in_first =
        target->snapshot == SNAPSHOT_FIRST_PROCESS || target->snapshot == SNAPSHOT_AT_START;
    return in_first ? SNAPSHOT_AT_START : SNAPSHOT_READER_START;
}

static int open_executor(struct fill_runs *runs, struct bytes sample, uint64_t chance,
                         uint64_t timeout_ns, struct error *error)
{
    runs->target = *runs->setup->target;
    runs->target.snapshot = choose_snapshot(&runs->target);
    runs->target.route = route_of(runs->setup->target);
    runs->target.unpooled = runs->target.flushes = true;
    runs->target.show_output = false;
    runs->options.target = &runs->target;
    if (!runs->options.program) {
        runs->options.program = program_create(NULL);
        runs->options.tracer = soft_fill_tracer(runs->options.program, &runs->orders);
    }
    runs->options.sample = sample;
    runs->options.timeout_ns = timeout_ns;
    runs->options.stop = runs->setup->stop;
    runs->options.chance = chance != CHANCE_REAL ? chance : chances_draw(&(struct rng){0});
    int code = executor_open(&runs->executor, &runs->options, error);
    if (code && code != -EINTR)
        runs->obstacle = alloc_format("%s", error->message);
    runs->is_judged = false;
    return code == -EINTR ? code : 0;
}

int fill_runs_begin(struct fill_runs *runs, struct bytes input, uint64_t chance,
                    uint64_t timeout_ns, struct error *error)
{
    timeout_ns += STARTING_NS;
    bool is_closed = !runs->executor && !runs->obstacle;
    int code = is_closed ? open_executor(runs, input, chance, timeout_ns, error) : 0;
    if (!runs->executor)
        return code;
    chances_replay(runs->executor, chance);
    executor_set_timeout(runs->executor, timeout_ns);
    return 1;
}

int fill_runs_run(struct fill_runs *runs, struct bytes input, const struct fill_plan *plan,
                  struct run_result *result, struct error *error)
{
    runs->orders.plan = *plan;
    soft_fills_order(runs->options.tracer);
    return executor_run(runs->executor, input, RUN_HASH_OUTPUT, result, NULL, error);
}

static bool has_ended(const struct run_result *result)
{
    return result->outcome == OUTCOME_EXIT || result->outcome == OUTCOME_CRASH;
}

bool fill_results_agree(const struct run_result *a, const struct run_result *b)
{
    return has_ended(a) && a->outcome == b->outcome && a->status == b->status &&
           a->output_hash == b->output_hash;
}

bool fill_results_differ(const struct run_result *a, const struct run_result *b)
{
    return has_ended(a) && has_ended(b) && !fill_results_agree(a, b);
}
