#include "forkserver/agent/net/shortcut.h"

#include <linux/sched.h>

#include "forkserver/agent/base/chance.h"
#include "forkserver/agent/files/descriptors.h"
#include "forkserver/agent/files/streams.h"
#include "forkserver/agent/net/polling.h"
#include "forkserver/agent/waits/readiness.h"
#include "forkserver/common/output_hash.h"
#include "util/clock.h"

/* A thread that waits here is parked: to the scheduler, it only waits for a signal or its deadline.
 * This in place of the deadline has it make its call again. */
#define STIRRED 0

static int service_fd = -1; /* -1: no run takes the shortcut */

void shortcut_snapshot(void)
{
    int fd = peers_service_descriptor();
    if (fd >= 0 && polling_snapshot(fd))
        service_fd = fd;
}

void shortcut_begin_run(void)
{
    wire = (struct wire){service_fd >= 0 && ORDERS->chance != CHANCE_REAL, .listener = -1, .fd = -1,
                         .copy = -1};
    streams_spare(wire.is_virtual);
    if (!wire.is_virtual) {
        peers_note_use();
        return;
    }
    polling_begin_run();
    if (peers_service()->listens) {
        wire.listener = service_fd;
    } else {
        wire.fd = service_fd;
        wire.socket = peers_service();
        wire.flags = polling_is_nonblocking(service_fd) ? SOCK_NONBLOCK : 0;
    }
}

static bool is_parked(const struct waiting *waiting)
{
    return waiting->active && waiting->awaited == AWAITS_SIGNAL && waiting->woken;
}

static uint64_t own_deadline(const struct waiting *waiting)
{
    return waiting->time.ns ? waiting->time.since + waiting->time.ns : NEVER;
}

static void stir_threads(void)
{
    each_turn (turn, thread_turns())
        if (is_parked(&turn->waiting))
            turn->waiting.deadline = STIRRED;
}

void shortcut_stir(void)
{
    polling_note_edge();
    stir_threads();
}

void shortcut_end(void)
{
    if (!wire.is_virtual)
        return;
    streams_spare(false);
    peers_note_use();
    descriptors_make_real();
    wire_make_real();
    polling_make_real();
    each_turn (turn, thread_turns()) {
        struct waiting *waiting = &turn->waiting;
        if (!is_parked(waiting))
            continue;
        /* The descriptor of a read may have been closed meanwhile. */
        waiting->awaited = readiness_awaited(&waiting->call) ?: AWAITS_INPUT;
        waiting->deadline = own_deadline(waiting);
        waiting->woken = false;
    }
}

bool shortcut_all_wait(uint64_t *wait_ns)
{
    uint64_t now = chance_now(), deadline = NEVER;
    each_turn (turn, thread_turns()) {
        if (!turn->waiting.active || turn->waiting.deadline <= now || readiness_has_come(turn))
            return false;
        deadline = MIN(deadline, turn->waiting.deadline);
    }
    *wait_ns = deadline == NEVER ? NEVER : deadline - now;
    return true;
}

static bool is_on_wire(int fd)
{
    return wire_carries(fd) || (fd >= 0 && fd == wire.listener);
}

/* Whether the call can neither involve the wire nor make any descriptor ready. */
static bool is_harmless(const struct call *call)
{
    const struct syscall_row *row = syscall_row(call->number);
    if (row->traits & (TRAIT_SENDS_SIGNAL | TRAIT_MORE_DESCRIPTORS | TRAIT_UNNAMED_FILES))
        return false;
    int fd = (int)syscall_argument(call, row->files[0].descriptor, -1);
    const struct descriptor *descriptor = descriptors_get(fd);
    if (is_on_wire(fd) || (descriptor && descriptor->kind->may_block))
        return false;
    switch (syscall_effect(call)) {
    case EFFECT_TASKS:
        return call->number == SYS_clone ? call->argument[0] & CLONE_THREAD
                                         : call->number != SYS_fork && call->number != SYS_vfork;
    case EFFECT_LOOKS:
    case EFFECT_FILES:
        return descriptor || row->files[0].path;
    case EFFECT_OBJECT:
    case EFFECT_UNKNOWN:
    case EFFECT_LASTS:
    case EFFECT_LASTS_ANYWAY:
        return false;
    default:
        return true;
    }
}

static bool reads(const struct call *call)
{
    return call->number == SYS_read || call->number == SYS_readv || call->number == SYS_recvfrom ||
           call->number == SYS_recvmsg;
}

/* Whether a read that finds nothing waits. */
static bool read_blocks(const struct call *call)
{
    const long *argument = call->argument;
    int fd = (int)argument[0];
    long flags = call->number == SYS_recvfrom  ? argument[3]
                 : call->number == SYS_recvmsg ? argument[2]
                                               : 0;
    bool nonblocking = wire_carries(fd) ? wire.flags & SOCK_NONBLOCK : polling_is_nonblocking(fd);
    return !nonblocking && !(flags & MSG_DONTWAIT);
}

/* The call's result if it does not wait, or NO_ANSWER. */
static long attempt(const struct call *call)
{
    int fd = (int)call->argument[0];
    bool names_descriptor = syscall_row(call->number)->files[0].descriptor == 1;
    if ((names_descriptor || call->number == SYS_sendfile) && is_on_wire(fd))
        return wire_answer(call);
    return reads(call) && polling_is_quiet(fd) ? -EAGAIN : polling_answer(call);
}

static bool has_found_nothing(const struct call *call, long result)
{
    if (reads(call))
        return result == -EAGAIN && read_blocks(call);
    return result == 0 && syscall_row(call->number)->timeout.place;
}

/* Returns whether the thread is to wait. If not, the call's time is up. */
static bool park(struct turn *turn, const struct call *call)
{
    struct waiting *waiting = &turn->waiting;
    if (!waiting->active) {
        *waiting = (struct waiting){.awaited = AWAITS_SIGNAL, .call = *call, .woken = true};
        if (!wait_find(&waiting->time, WORLD, chance_host(), call) && !wait_is_endless(call))
            return false;
        waiting->mask = readiness_mask(turn);
    }
    waiting->deadline = own_deadline(waiting);
    waiting->active = waiting->deadline > chance_now();
    if (!waiting->active) {
        turn->expiries++;
        wait_finish(&waiting->time, WORLD, chance_host(), call, 0);
    }
    return waiting->active;
}

static void unpark(struct waiting *waiting)
{
    uint64_t deadline = own_deadline(waiting);
    if (waiting->active && deadline != NEVER)
        wait_cut_short(&waiting->time, chance_host(), &waiting->call,
                       clock_left(deadline, chance_now()));
    waiting->active = false;
}

static void close_connection(int fd)
{
    /* An epoll set goes by the socket, and would keep it for the sake of the copy. */
    if (fd == wire.fd && wire.copy >= 0 && polling_has_connection()) {
        shortcut_end();
        return;
    }
    *(fd == wire.fd ? &wire.fd : &wire.copy) = -1;
    wire.is_closed = wire.fd < 0 && wire.copy < 0;
    if (wire.is_closed)
        polling_forget_connection();
}

long shortcut_answer(const struct call *call)
{
    struct turn *turn = turn_self();
    struct waiting *waiting = &turn->waiting;
    if (waiting->active && !is_parked(waiting))
        return NO_ANSWER;
    int fd = (int)call->argument[0];
    if (call->number == SYS_close && wire_carries(fd) && fd != service_fd) {
        close_connection(fd);
        return NO_ANSWER;
    }
    bool has_signal = thread_self()->pending || turn->fault.signal ||
                      (waiting->active && waiting->deadline > chance_now());
    long result = has_signal ? NO_ANSWER : attempt(call);
    if (result == NO_ANSWER) {
        if (waiting->active || !is_harmless(call))
            shortcut_end();
        return NO_ANSWER;
    }
    if (has_found_nothing(call, result)) {
        if (park(turn, call))
            return SYSCALL_WAITS;
        polling_give_up(call);
    }
    unpark(waiting);
    if (call->number == SYS_epoll_ctl || call->number == SYS_shutdown)
        stir_threads();
    if (ORDERS->hashes_output)
        REPORTS->output_hash += output_hash_of(chance_host(), call);
    return result;
}
