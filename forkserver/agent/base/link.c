#include "forkserver/agent/base/link.h"

#include <linux/futex.h>
#include <signal.h>

#include "forkserver/agent/base/thread.h"
#include "util/clock.h"

/* The lock holds the pid of its owner, and this if others wait for it. */
#define CONTENDED 0x80000000

long link_map(int fd, file_mapper *map_orders)
{
    const int writable = PROT_READ | PROT_WRITE;
    const struct channel *channel = NULL;
    long reports = sys_map_shared((uint64_t)REPORTS, sizeof *REPORTS, writable, fd,
                                  offsetof(struct channel, reports));
    long orders = map_orders((uint64_t)ORDERS, sizeof *ORDERS, PROT_READ, fd, 0);
    long journal =
        sys_map_shared(0, sizeof channel->journal, writable, fd, offsetof(struct channel, journal));
    long inputs =
        sys_map_shared(0, sizeof channel->inputs, PROT_READ, fd, offsetof(struct channel, inputs));
    agent.journal = (uint8_t *)journal;
    agent.inputs = (uint8_t *)inputs;
    return MIN(MIN(reports, orders), MIN(MIN(journal, inputs), 0));
}

void link_notify(void)
{
    __atomic_add_fetch(&REPORTS->event, 1, __ATOMIC_RELEASE);
    sys(SYS_futex, &REPORTS->event, FUTEX_WAKE, 1);
}

void link_await_ticket(uint32_t ticket)
{
    while (LOAD(ORDERS->ticket) == ticket)
        sys(SYS_futex, &ORDERS->ticket, FUTEX_WAIT, ticket, 0);
}

static void await_answer(void)
{
    for (uint32_t state; (state = LOAD(REPORTS->request));)
        sys(SYS_futex, &REPORTS->request, FUTEX_WAIT, state, 0);
}

/* The target may kill one of its processes while that has the lock. */
static bool take_from_dead(uint32_t held, uint32_t own)
{
    if (sys_process_state((int)(held & ~CONTENDED)) != SYS_PROCESS_ENDED ||
        !__sync_bool_compare_and_swap(&REPORTS->lock, held, own))
        return false;
    link_notify();
    await_answer();
    return true;
}

void link_lock(void)
{
    if (!agent.spawned)
        return;
    const struct timespec patience = clock_timespec(NS_PER_MS);
    uint32_t own = (uint32_t)thread_self()->pid;
    for (uint32_t held; (held = __sync_val_compare_and_swap(&REPORTS->lock, 0, own));) {
        own |= CONTENDED;
        __sync_bool_compare_and_swap(&REPORTS->lock, held, held | CONTENDED);
        held |= CONTENDED;
        if (sys(SYS_futex, &REPORTS->lock, FUTEX_WAIT, held, &patience) == -ETIMEDOUT &&
            take_from_dead(held, own))
            return;
    }
}

void link_unlock(void)
{
    if (agent.spawned && __atomic_exchange_n(&REPORTS->lock, 0, __ATOMIC_RELEASE) & CONTENDED)
        sys(SYS_futex, &REPORTS->lock, FUTEX_WAKE, 1);
}

void link_describe_maps(void)
{
    sys_read_text("/proc/thread-self/maps", REPORTS->maps, sizeof REPORTS->maps);
}

void link_request(enum request request)
{
    STORE(REPORTS->request, request);
    link_notify();
    await_answer();
}

void link_settle(void)
{
    for (uint32_t state; (state = LOAD(REPORTS->request)) && state != REQUEST_DROPPED;) {
        link_notify();
        sys(SYS_futex, &REPORTS->request, FUTEX_WAIT, state, 0);
    }
    REPORTS->lock = REPORTS->request = 0;
}

bool link_claim(uint32_t serial)
{
    return serial && __sync_bool_compare_and_swap(&REPORTS->running, serial, 0);
}

void link_finish(enum outcome outcome, int status)
{
    if (REPORTS->child_signal && outcome != OUTCOME_LIMIT) {
        outcome = OUTCOME_CRASH;
        status = REPORTS->child_signal;
    }
    struct run_result result = {outcome, status, __builtin_ia32_rdtsc() - REPORTS->started};
    result.idle = REPORTS->rested && outcome == OUTCOME_EXIT;
    result.earlier_calls = REPORTS->earlier_calls;
    result.site = REPORTS->site;
    result.output_hash = REPORTS->output_hash;
    result.slept_ns = REPORTS->slept_ns;
    if (outcome == OUTCOME_EXIT && (ORDERS->crash_exit[status & 0xff] || REPORTS->has_crash_exit)) {
        result.outcome = OUTCOME_CRASH;
        result.status = 0;
    } else if (outcome == OUTCOME_CRASH && status == SIGXFSZ) {
        result.outcome = OUTCOME_LIMIT;
        result.status = LIMIT_DISK;
    }
    if (ORDERS->digest) {
        struct counts_digest digest =
            counts_take(&REPORTS->counts, ORDERS->edge_limit, ORDERS->seen[result.outcome]);
        result.checksum = digest.checksum;
        result.novel = digest.novel;
    }
    uint32_t job = REPORTS->next % JOB_LIMIT;
    REPORTS->results[job] = result;
    STORE(REPORTS->next, job + 1);
    if (job + 1 >= ORDERS->end || LOAD(ORDERS->end_early) || REPORTS->files_suspect) {
        STORE(REPORTS->done, ORDERS->ticket);
        link_notify();
    }
}
