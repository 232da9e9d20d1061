#include "forkserver/stillness.h"

#include <errno.h>

#include "forkserver/common/wait.h"
#include "forkserver/sleeper.h"
#include "util/clock.h"

#define LOOK_NS   (5 * NS_PER_MS)
#define SETTLE_NS (NS_PER_MS / 5)
/* One look may catch a timer's short work. */
#define BUSY_LOOKS 2
/* Timers count as periodic after so long and two wakings. With as many wakings as a worker's run
 * waits for, half the time is enough. */
#define PATIENCE_NS NS_PER_SECOND
#define HASTY_NS    (100 * NS_PER_MS)
/* Enough for alarm(1). */
#define HIDDEN_TIMER_NS (1200 * NS_PER_MS)

/* All threads as one: asleep if all are and none is stuck, and with the shortest wait. */
static struct sleeper read_all(const struct tracees *tracees)
{
    struct sleeper all = {true, .limit_ns = SLEEPS_FOR_EVER};
    sleeper_list sleepers = {0};
    for (size_t i = 0; all.asleep && i < tracees->all.count; i++) {
        pid_t tid = tracees->all.items[i].tid;
        struct sleeper one = sleeper_read(tid);
        array_push(&sleepers, one);
        all.asleep = one.asleep;
        all.switches += one.switches + (uint64_t)tid;
        all.has_hidden_timer |= one.has_hidden_timer;
        all.limit_ns = MIN(all.limit_ns, one.limit_ns);
    }
    all.asleep = all.asleep && !sleeper_finds_deadlock(&sleepers);
    array_free(&sleepers);
    return all;
}

static bool is_periodic(const struct stillness *stillness, uint64_t rested_ns)
{
    uint64_t patience_ns = stillness->hasty ? HASTY_NS : PATIENCE_NS;
    if (stillness->wakings >= PERIODIC_EXPIRIES)
        patience_ns /= 2;
    return stillness->wakings >= 2 && rested_ns >= patience_ns;
}

/* Returns whether they can only wait. */
static bool look(struct stillness *stillness, const struct tracees *tracees)
{
    struct sleeper all = read_all(tracees);
    uint64_t now = clock_ns();
    stillness->next_look_ns = now + LOOK_NS;
    if (!all.asleep) {
        if (++stillness->busy_looks >= BUSY_LOOKS)
            stillness->since_ns = stillness->wakings = 0;
        return false;
    }
    stillness->busy_looks = 0;
    if (!stillness->since_ns || all.switches != stillness->switches) {
        stillness->wakings += stillness->since_ns != 0;
        stillness->since_ns = stillness->since_ns ?: now;
        stillness->woken_ns = now;
        stillness->switches = all.switches;
    }
    if (is_periodic(stillness, now - stillness->since_ns))
        return true;
    uint64_t quiet_ns = stillness->hasty ? HASTY_NS : HIDDEN_TIMER_NS;
    if (all.limit_ns < stillness->timeout_ns ||
        (all.has_hidden_timer && now - stillness->woken_ns < quiet_ns))
        return false;
    /* One may have woken another while they were read. */
    struct sleeper again = read_all(tracees);
    bool still = again.asleep && again.switches == all.switches;
    stillness->is_final = still && all.limit_ns == SLEEPS_FOR_EVER;
    return still;
}

int stillness_next(struct stillness *stillness, struct tracees *tracees, struct tracee_stop *stop)
{
    const uint64_t deadline = tracees->deadline;
    for (;;) {
        /* A tracee that is stopped now would be taken for busy. */
        uint64_t soonest = clock_ns() + SETTLE_NS;
        tracees->deadline = MIN(deadline, MAX(stillness->next_look_ns, soonest));
        int code = tracees_next(tracees, stop);
        tracees->deadline = deadline;
        if (code != -ETIMEDOUT)
            return code;
        if (look(stillness, tracees))
            return -EAGAIN;
        if (clock_ns() >= deadline)
            return stillness->since_ns ? -EAGAIN : code;
    }
}
