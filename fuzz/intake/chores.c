#include "fuzz/intake/chores.h"

#include <errno.h>

/* What the inputs that still wait for the memory checks get at the end. */
#define HURRIED_NS     NS_PER_SECOND
#define LAST_CHECKS_NS (10 * NS_PER_SECOND)
#define LAST_FILLS_NS  (2 * NS_PER_SECOND)

/* `end_ns` is as in struct heap_check_turn. */
static int check_heap(const struct chores *chores, uint64_t end_ns, struct error *error)
{
    TIME_SCOPE(chores->account, ACTIVITY_HEAP_CHECK);
    const struct odometer *odometer = chores->odometer;
    struct heap_check_turn turn = {chores->timeouts->hang_ns,
                                   odometer_executions(odometer) - odometer->earlier_executions,
                                   end_ns};
    struct heap_finding finding;
    int code = 0;
    while (chores->heap_check &&
           (code = heap_check_work(chores->heap_check, turn, &finding, error)) > 0) {
        struct origin origin = odometer_origin(odometer, "heap-check", finding.source);
        origin.chance = finding.chance;
        code = findings_add_verdict(chores->findings, finding.input, &finding.verdict, false,
                                    &origin, error);
        if (code < 0 || !end_ns)
            break;
    }
    return MIN(code, 0);
}

/* `end_ns` is as for fill_check_work(). */
static int check_fills(const struct chores *chores, uint64_t end_ns, struct error *error)
{
    TIME_SCOPE(chores->account, ACTIVITY_HEAP_CHECK);
    struct waiting_input entry;
    struct verdict verdict;
    int code = chores->fill_check != NULL;
    while (code > 0 && (code = fill_check_work(chores->fill_check, chores->timeouts->hang_ns,
                                               end_ns, &entry, &verdict, error)) > 0) {
        struct origin origin = odometer_origin(chores->odometer, "heap-check", entry.source);
        origin.chance = entry.chance;
        code = findings_add_verdict(chores->findings, entry.input, &verdict, false, &origin, error);
        code = code < 0 ? code : 1;
    }
    return code;
}

int chores_work(const struct chores *chores, struct error *error)
{
    int code = check_heap(chores, 0, error);
    code = code ? code : check_fills(chores, 0, error);
    executor_set_timeout(chores->executor, chores->timeouts->limit_ns);
    if (code || (code = triage_minimize(chores->triage, chores->executor, error)))
        return code;
    TIME_SCOPE(chores->account, ACTIVITY_TIMEOUTS);
    return runaways_work(triage_runaways(chores->triage), chores->executor, chores->timeouts,
                         chores->stats->due_ns, error);
}

int chores_finish(const struct chores *chores, struct error *error)
{
    bool hurried = !chores->stats->at_limit;
    int code = check_heap(chores, clock_ns() + (hurried ? HURRIED_NS : LAST_CHECKS_NS), error);
    if (!code && !hurried)
        code = check_fills(chores, clock_ns() + LAST_FILLS_NS, error);
    executor_set_timeout(chores->executor, chores->timeouts->limit_ns);
    if ((code && code != -EINTR) || (code = triage_finish(chores->triage, chores->executor, error)))
        return code;
    TIME_SCOPE(chores->account, ACTIVITY_TIMEOUTS);
    return runaways_finish(triage_runaways(chores->triage), chores->executor, chores->timeouts,
                           chores->stats->due_ns, hurried, error);
}
