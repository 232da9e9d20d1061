#include "fuzz/run/timeouts.h"

#include "util/clock.h"

#define DEFAULT_HANG_NS NS_PER_SECOND
#define HANG_FACTOR     4

/* Waiting for a timeout costs as much as a hundred mutants even at the floor. */
#define WORK_FLOOR_NS (2 * NS_PER_MS)
#define WORK_FACTOR   5

struct timeouts timeouts_make(uint64_t limit_ns, uint64_t hang_ns)
{
    uint64_t hang = MAX(limit_ns, hang_ns ? hang_ns : DEFAULT_HANG_NS);
    uint64_t limit = limit_ns ? limit_ns : hang;
    return (struct timeouts){limit, limit, hang, limit_ns || hang_ns};
}

bool timeouts_allow_for(struct timeouts *timeouts, uint64_t seed_ns)
{
    if (timeouts->given || seed_ns * HANG_FACTOR <= timeouts->hang_ns)
        return false;
    uint64_t hang = ROUND_UP(seed_ns * HANG_FACTOR, 100 * NS_PER_MS);
    *timeouts = (struct timeouts){hang, hang, hang};
    return true;
}

void timeouts_set_work(struct timeouts *timeouts, uint64_t seed_ns, uint64_t cold_ns)
{
    /* The run after a timeout has a new worker, and must not time out for that reason. */
    uint64_t wanted = seed_ns * WORK_FACTOR + cold_ns * 3;
    timeouts->work_ns = MIN(MAX(wanted, WORK_FLOOR_NS), timeouts->limit_ns);
}
