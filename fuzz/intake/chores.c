#include "fuzz/intake/chores.h"

static int check_heap(const struct chores *chores, struct error *error)
{
    TIME_SCOPE(chores->account, ACTIVITY_HEAP_CHECK);
    struct heap_finding finding;
    int code = heap_check_work(chores->heap_check, chores->timeouts->hang_ns, &finding, error);
    if (code <= 0)
        return code;
    struct origin origin = odometer_origin(chores->odometer, "heap-check", finding.source);
    origin.chance = finding.chance;
    code = findings_add_verdict(chores->findings, finding.input, &finding.verdict, false, &origin,
                                error);
    return MIN(code, 0);
}

int chores_work(const struct chores *chores, struct error *error)
{
    int code = chores->heap_check ? check_heap(chores, error) : 0;
    executor_set_timeout(chores->executor, chores->timeouts->limit_ns);
    if (code || (code = triage_minimize(chores->triage, chores->executor, error)))
        return code;
    TIME_SCOPE(chores->account, ACTIVITY_TIMEOUTS);
    return runaways_work(triage_runaways(chores->triage), chores->executor, chores->timeouts,
                         chores->stats->due_ns, error);
}

int chores_finish(const struct chores *chores, struct error *error)
{
    executor_set_timeout(chores->executor, chores->timeouts->limit_ns);
    int code = triage_finish(chores->triage, chores->executor, error);
    if (code)
        return code;
    TIME_SCOPE(chores->account, ACTIVITY_TIMEOUTS);
    return runaways_finish(triage_runaways(chores->triage), chores->executor, chores->timeouts,
                           chores->stats->due_ns, !chores->stats->at_limit, error);
}
