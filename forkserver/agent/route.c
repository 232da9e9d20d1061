#include "forkserver/agent/route.h"

#include "forkserver/agent/calls.h"
#include "forkserver/agent/files/files.h"
#include "forkserver/agent/serving.h"
#include "forkserver/agent/streaks.h"

static long file_snapshot(void)
{
    if (!ORDERS->piped)
        return 0;
    long reader = sys(SYS_open, ORDERS->input_path, O_RDONLY);
    sys(SYS_dup2, reader, 0);
    return reader < 0 ? reader : sys(SYS_close, reader);
}

static void file_begin_run(struct bytes input, struct registers *registers)
{
    (void)registers;
    files_begin_run(input);
}

static bool ends_at_exit(const struct call *call, int *status)
{
    *status = (int)call->argument[0];
    return call->number == SYS_exit_group || (call->number == SYS_exit && !agent.spawned);
}

static enum idle_step server_idle(uint64_t wait_ns)
{
    static const enum idle_step steps[] = {
        [CLIENT_ACTED] = IDLE_FED, [CLIENT_WAITS] = IDLE_WAITS, [CLIENT_DONE] = IDLE_ENDS};
    return steps[serving_idle(wait_ns)];
}

const struct route *route_in_use(void)
{
    static const struct route routes[] = {
        [ROUTE_FILE] = {file_snapshot, file_begin_run, ends_at_exit},
        [ROUTE_FUNCTION] = {calls_snapshot, calls_begin_run, ends_at_exit, .answer = streaks_answer,
                            .skips_reset = streaks_skip_reset},
        [ROUTE_MUTATOR] = {calls_snapshot, calls_begin_mutation, ends_at_exit},
        [ROUTE_SERVER] = {serving_snapshot, serving_begin_run, ends_at_exit, server_idle,
                          serving_answer},
    };
    return &routes[ORDERS->route];
}
