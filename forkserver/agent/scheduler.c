#include "forkserver/agent/scheduler.h"

#include "forkserver/agent/base/chance.h"
#include "forkserver/agent/base/link.h"
#include "forkserver/agent/files/descriptors.h"
#include "forkserver/agent/route.h"
#include "forkserver/agent/tasks/alarms.h"
#include "forkserver/agent/tasks/children.h"
#include "forkserver/agent/tasks/family.h"
#include "forkserver/agent/tasks/futexes.h"
#include "forkserver/agent/tasks/mail.h"
#include "forkserver/agent/tasks/signals.h"
#include "forkserver/agent/tasks/timers.h"
#include "forkserver/agent/tasks/turns.h"
#include "forkserver/agent/waits/readiness.h"
#include "forkserver/agent/worker.h"
#include "util/clock.h"

/* About ten milliseconds. Filling memory or the disk takes longer. */
#define LIMIT_CHECK_TICKS (1 << 25)
/* For what tells nobody when it comes, look again after between these two times. */
#define LEAST_PAUSE_NS 50000
#define MOST_PAUSE_NS  NS_PER_MS
/* How long a program that lingers gets for an answer from outside the run. */
#define OUTSIDE_NS (10 * NS_PER_MS)
/* A thread's wait that is longer than the run may sleep is periodic once so many have run out. */
#define LONG_EXPIRIES 2
/* Short sleeps may be a part of its work, so for a while it takes more of those. */
#define LEAST_WATCH_NS (100 * NS_PER_MS)
#define MOST_EXPIRIES  1024
#define YIELD_LIMIT    1000

/* A stretch of time in which no thread of this process can go on. */
struct lull {
    uint64_t since, real_since; /* the made-up and the real time at its first pause, or 0 */
    unsigned yields;
};

static bool can_go_on(const struct turn *turn, uint64_t signals, uint64_t now,
                      struct readiness_round *round)
{
    return !turn->waiting.active || turn->waiting.deadline <= now ||
           mail_ends_wait(turn, signals) || readiness_has_come_in(round, turn);
}

/* They come in the order in which they began, from the current one's successor on. */
static struct turn *find_next(void)
{
    struct turns *turns = thread_turns();
    if (thread_self()->pending && turns->current->alive)
        return turns->current;
    uint64_t signals = mail_waiting();
    uint64_t now = chance_now();
    struct readiness_round round;
    round.count = 0;
    size_t index = (size_t)(turns->current - turns->items);
    for (size_t i = 0; i < turns->count; i++) {
        index = index + 1 < turns->count ? index + 1 : 0;
        struct turn *turn = &turns->items[index];
        if (turn->alive && can_go_on(turn, signals, now, &round))
            return turn;
    }
    return NULL;
}

static bool is_periodic(const struct turn *turn, uint64_t now)
{
    uint64_t left_ns = clock_left(turn->waiting.deadline, now);
    bool is_long = REPORTS->slept_ns + left_ns > ORDERS->sleep_limit_ns;
    if (!ORDERS->lingers) /* it was left behind, and may still have its real work to do */
        return is_long || turn->expiries >= MOST_EXPIRIES;
    if (is_long)
        return turn->expiries >= LONG_EXPIRIES;
    if (turn->waiting.time.ns > 2 * turn->longest_ns) /* it is of another kind than those so far */
        return false;
    /* By the real clock no sleep is skipped, so none is counted. */
    uint64_t watched_ns =
        ORDERS->chance == CHANCE_REAL ? turn->expiries * turn->waiting.time.ns : REPORTS->slept_ns;
    return turn->expiries >= (watched_ns < LEAST_WATCH_NS ? MOST_EXPIRIES : PERIODIC_EXPIRIES);
}

static void add_threads(struct outlook *outlook)
{
    uint64_t now = chance_now();
    each_turn (turn, thread_turns()) {
        const struct waiting *waiting = &turn->waiting;
        outlook->deadline = MIN(outlook->deadline, waiting->deadline);
        outlook->goes_on |= waiting->deadline != NEVER && !is_periodic(turn, now);
        outlook->uses_descriptors |= waiting->awaited >= AWAITS_INPUT;
    }
    outlook->deadlocked = ORDERS->lingers && futexes_are_deadlocked();
}

/* In a real wait the watchdog would have seen a run that is over a limit. */
static void have_limits_checked(void)
{
    static uint64_t checked;
    chance_trap_ticks(false);
    if (__builtin_ia32_rdtsc() - MAX(checked, REPORTS->started) >= LIMIT_CHECK_TICKS) {
        link_lock();
        link_request(REQUEST_LIMITS);
        link_unlock();
        checked = __builtin_ia32_rdtsc();
    }
    chance_trap_ticks(true);
}

/* Whether the run may end although its processes do not. The worker then sees to it. */
static bool may_end_waiting(void)
{
    return ORDERS->lingers || LOAD(FAMILY->first_has_exited);
}

static void skip_to(uint64_t deadline)
{
    uint64_t now = WORLD->elapsed, skipped_ns = clock_left(deadline, now);
    have_limits_checked();
    __atomic_add_fetch(&REPORTS->slept_ns, skipped_ns, __ATOMIC_SEQ_CST);
    if (REPORTS->slept_ns > ORDERS->sleep_limit_ns && !may_end_waiting())
        worker_stop(OUTCOME_TIMEOUT, 0);
    world_pass(WORLD, now, skipped_ns);
    family_stir();
}

/* Whether nothing outside the run can end a wait. Outside a sandbox, any process or host may be at
 * the other end of a descriptor. */
static bool is_closed_off(struct outlook outlook)
{
    if (route_in_use()->idle) /* it stands in for all that is outside */
        return true;
    if (ORDERS->company == COMPANY_HELPERS)
        return false;
    return !outlook.uses_descriptors ||
           (ORDERS->confined && (ORDERS->company == COMPANY_NONE || may_end_waiting()));
}

/* Let real time pass, and the made-up clock with it. */
static void pause_for_news(struct lull *lull, uint32_t news, uint64_t deadline)
{
    if (!lull->real_since)
        *lull = (struct lull){WORLD->elapsed, chance_real_ns()};
    uint64_t ns =
        MIN(MAX((chance_real_ns() - lull->real_since) / 4, LEAST_PAUSE_NS), MOST_PAUSE_NS);
    family_await_news(news, MIN(ns, clock_left(deadline, chance_now())));
    world_pass_blocked(WORLD, lull->since, chance_real_ns() - lull->real_since);
}

static void step_aside(struct lull *lull, uint32_t news, uint64_t deadline)
{
    if (lull->yields++ < YIELD_LIMIT)
        sys(SYS_sched_yield);
    else
        pause_for_news(lull, news, deadline);
}

/* In the worker of a run that may end while it waits. Returns whether the route has fed it. */
static bool feed_or_end(const struct lull *lull, struct outlook all)
{
    const struct route *route = route_in_use();
    if (ORDERS->lingers && all.deadlocked)
        worker_stop(OUTCOME_TIMEOUT, 0);
    enum idle_step step = all.goes_on ? IDLE_WAITS : IDLE_ENDS;
    if (route->idle)
        step = route->idle(all.deadline == NEVER ? NEVER : clock_left(all.deadline, chance_now()));
    else if (!is_closed_off(all) &&
             (!lull->real_since || chance_real_ns() - lull->real_since < OUTSIDE_NS))
        step = IDLE_WAITS;
    if (step == IDLE_ENDS)
        worker_rested();
    return step == IDLE_FED;
}

/* Nothing in the run can go on. `own` and `all` are the outlooks of this process, and of all.
 * Returns whether anything was done about that. */
static bool break_rest(const struct lull *lull, struct outlook own, struct outlook all)
{
    bool decides = may_end_waiting() ? thread_is_worker() : own.deadline == all.deadline;
    if (!decides)
        return false;
    if (may_end_waiting() && feed_or_end(lull, all)) {
        family_stir();
        return true;
    }
    if (ORDERS->chance == CHANCE_REAL || !is_closed_off(all))
        return false;
    if (all.deadline == NEVER)
        worker_stop(OUTCOME_TIMEOUT, 0);
    skip_to(all.deadline);
    return true;
}

/* Look once more, and failing that, do one thing towards the end of the lull. */
static struct turn *sit_out(struct lull *lull)
{
    uint32_t news = LOAD(FAMILY->news);
    uint32_t stirs = LOAD(FAMILY->stirs);
    struct outlook own = {NEVER};
    bool rings = alarms_look(&own);
    struct turn *next = find_next();
    if (next)
        return next;
    if (rings) {
        step_aside(lull, news, own.deadline);
        return NULL;
    }
    add_threads(&own);
    if (family_note_polling(stirs, own))
        news++; /* our own must not wake us */
    struct outlook all = own;
    enum family_state state = family_survey(stirs, &all);
    if (state == FAMILY_SETTLES)
        step_aside(lull, news, own.deadline);
    else if (state == FAMILY_WORKS || !break_rest(lull, own, all))
        pause_for_news(lull, news, own.deadline);
    return NULL;
}

/* A signal that comes meanwhile stays with the kernel, until it is known which thread takes it. */
static void begin_lull(void)
{
    if (signals_may_come())
        signals_block();
    family_stir();
}

void scheduler_switch(struct registers *registers)
{
    struct turn *next = find_next();
    if (!next) {
        begin_lull();
        for (struct lull lull = {0}; !next;)
            next = sit_out(&lull);
        family_note_running();
    }
    turns_switch(next, registers);
}

void scheduler_outlive(int status)
{
    signals_block();
    each_turn (turn, thread_turns())
        turn->alive = false;
    timers_end_run();
    family_tell_of_exit(status);
    descriptors_close_range(&(struct call){SYS_close_range, {0, UINT32_MAX}});
    begin_lull();
    for (struct lull lull = {0};; sit_out(&lull))
        children_reap();
}
