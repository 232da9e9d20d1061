#include "forkserver/agent/base/link.h"

#include <linux/futex.h>
#include <signal.h>

enum {
    UNLOCKED,
    LOCKED,
    CONTENDED
};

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

void link_lock(void)
{
    if (!agent.spawned || __sync_bool_compare_and_swap(&REPORTS->lock, UNLOCKED, LOCKED))
        return;
    while (__atomic_exchange_n(&REPORTS->lock, CONTENDED, __ATOMIC_ACQUIRE) != UNLOCKED)
        sys(SYS_futex, &REPORTS->lock, FUTEX_WAIT, CONTENDED, 0);
}

void link_unlock(void)
{
    if (agent.spawned &&
        __atomic_exchange_n(&REPORTS->lock, UNLOCKED, __ATOMIC_RELEASE) == CONTENDED)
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
    for (uint32_t state; (state = LOAD(REPORTS->request));)
        sys(SYS_futex, &REPORTS->request, FUTEX_WAIT, state, 0);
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
    struct run_result result = {outcome, status, __builtin_ia32_rdtsc() - REPORTS->started};
    result.site = REPORTS->site;
    result.output_hash = REPORTS->output_hash;
    result.slept_ns = REPORTS->slept_ns;
    if (outcome == OUTCOME_EXIT && ORDERS->crash_exit[status & 0xff]) {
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
