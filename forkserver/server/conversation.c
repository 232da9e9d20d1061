#include "forkserver/server/conversation.h"

#include <poll.h>

#include "forkserver/awaited.h"
#include "forkserver/sandbox/caller.h"
#include "forkserver/server/thrift.h"
#include "forkserver/sleeper.h"
#include "forkserver/tracee.h"
#include "util/alloc.h"
#include "util/clock.h"

#define SETTLE_NS    (10 * NS_PER_MS)
#define SHORT_NAP_NS 100000 /* for a thread that has entered a call to fall asleep in it */
#define STILL_NS     (250 * NS_PER_MS) /* longer than the kernel sleeps in a call that is no wait */
#define LATE_NS      (100 * NS_PER_MS) /* a deadline that wakes nobody by then never will */

struct conversation *conversation_of(const struct launch *launch)
{
    return (struct conversation *)launch->escort;
}

/* Set the flag of each socket that the call waits on, if it is one that is wanted. */
static void find_awaited(const struct conversation *conversation, pid_t tid,
                         const struct call *call, bool awaited[SOCKET_LIMIT])
{
    struct sockets *sockets = conversation->emulation.network.sockets;
    bool any_offers = false;
    each_socket (socket, sockets)
        any_offers |= socket_offers(socket, &conversation->wanted);
    if (!any_offers)
        return;
    descriptor_list descriptors = awaited_descriptors(tid, call);
    array_each (fd, &descriptors) {
        struct stat status = tracee_descriptor(tid, *fd);
        const struct socket *socket = sockets_find(sockets, status.st_ino);
        if (S_ISSOCK(status.st_mode) && socket && socket_offers(socket, &conversation->wanted))
            awaited[socket - sockets->items] = true;
    }
    array_free(&descriptors);
}

static bool awaits_service(const struct conversation *conversation, pid_t tid,
                           const struct call *call)
{
    bool awaited[SOCKET_LIMIT] = {0};
    find_awaited(conversation, tid, call, awaited);
    return awaited[conversation->service - conversation->emulation.sockets.items];
}

bool conversation_is_due(const struct conversation *conversation, pid_t tid,
                         const struct call *call)
{
    return conversation->stage == SERVER_HAS_STARTED && awaits_service(conversation, tid, call);
}

static void resumes(struct escort *escort, pid_t tid)
{
    struct conversation *conversation = (struct conversation *)escort;
    const struct emulated_thread *thread = emulation_resume(&conversation->emulation, tid);
    conversation->has_moved = true;
    conversation->has_napped = false;
    if (thread && conversation->stage == SERVER_STARTS) {
        find_awaited(conversation, tid, &thread->call, conversation->awaited);
        thrift_note(&conversation->checked_blocks, thread);
    } else if (thread && conversation_is_due(conversation, tid, &thread->call)) {
        conversation->stage = SERVER_TALKS;
    }
}

/* A thread that sleeps in any other call may only be waiting for the sandbox to answer. */
static bool is_a_wait(const struct conversation *conversation, const struct call *call)
{
    const struct syscall_row *row = syscall_row(call->number);
    switch (call->number) {
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
        return conversation->service &&
               poll(&(struct pollfd){conversation->line.fd, POLLIN}, 1, 0) > 0;
    case SYS_connect:
    case SYS_exit_group:
    case SYS_getcwd:
    case SYS_fchdir:
    case SYS_rt_sigaction:
        return false;
    default:
        return !row->files[0].path && !(row->traits & TRAIT_SENDS_SIGNAL) &&
               row->effect != EFFECT_MEMORY && row->effect != EFFECT_CHANCE;
    }
}

static bool all_are_in_waits(const struct conversation *conversation)
{
    array_each (thread, &conversation->emulation.threads)
        if (!thread->is_in_call || !is_a_wait(conversation, &thread->call))
            return false;
    return conversation->emulation.threads.count;
}

/* A thread that wakes another stops when its call returns, so one look at each is enough. */
static bool all_are_asleep(const struct conversation *conversation)
{
    bool any_lives = false;
    array_each (thread, &conversation->emulation.threads) {
        char state = tracee_state(thread->tid);
        bool outlived = state == 'Z' && thread->call.number == SYS_exit;
        if (state != 'S' && !outlived)
            return false;
        any_lives |= !outlived;
    }
    return any_lives;
}

static uint64_t next_deadline(const struct emulation *emulation, uint64_t now)
{
    uint64_t next = emulation->timer > now ? emulation->timer : UINT64_MAX;
    array_each (thread, &emulation->threads)
        next = MIN(next, thread->deadline);
    return next;
}

/* That is a hang, and no end. */
static bool is_deadlocked(const struct emulation *emulation)
{
    sleeper_list sleepers = {0};
    array_each (thread, &emulation->threads)
        if (thread->call.number == SYS_futex)
            array_push(&sleepers, sleeper_read(thread->tid));
    bool found = sleeper_finds_deadlock(&sleepers);
    array_free(&sleepers);
    return found;
}

/* A Unix socket or a port of the kernel's choice is more often for control. */
static int rank_of(const struct socket *socket)
{
    return socket->ephemeral ? 2 : socket->local.any.sa_family == AF_UNIX;
}

static const struct socket *choose_service(struct conversation *conversation)
{
    struct emulation *emulation = &conversation->emulation;
    array_each (thread, &emulation->threads)
        find_awaited(conversation, thread->tid, &thread->call, conversation->awaited);
    const struct socket *best = NULL;
    each_socket (socket, &emulation->sockets)
        if (conversation->awaited[socket - emulation->sockets.items] &&
            (!best || rank_of(socket) < rank_of(best)))
            best = socket;
    return best;
}

static bool has(const pid_list *list, pid_t process)
{
    array_each (listed, list)
        if (*listed == process)
            return true;
    return false;
}

static void finish_start(struct conversation *conversation)
{
    conversation->stage = SERVER_HAS_STARTED;
    thrift_end(conversation->checked_blocks, &conversation->emulation);
    traced_line_init(&conversation->line, &conversation->emulation, conversation->service);
    conversation->client = (struct client){&conversation->line.line, conversation->messages};
    pid_list waiters = {0};
    array_each (thread, &conversation->emulation.threads) {
        if (!awaits_service(conversation, thread->tid, &thread->call))
            continue;
        thread->reenters = !waiters.count && !ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0);
        array_push(&waiters, caller_process(thread->tid));
    }
    array_each (thread, &conversation->emulation.threads) {
        pid_t process = caller_process(thread->tid);
        if (waiters.count && !has(&waiters, process))
            array_push(&conversation->bystanders, process);
    }
    array_free(&waiters);
}

/* Returns false if it never will, since all its threads wait for ever. */
static bool try_to_finish_start(struct conversation *conversation, uint64_t now)
{
    uint64_t deadline = next_deadline(&conversation->emulation, now);
    const struct socket *service = choose_service(conversation);
    if (conversation->has_moved)
        conversation->still_since = now;
    conversation->has_moved = false;
    if (!service)
        return deadline != UINT64_MAX || now - conversation->still_since < STILL_NS;
    /* What is due at once would otherwise be done again in every run. */
    conversation->listens_since = conversation->listens_since ?: now;
    if (deadline > conversation->listens_since + SETTLE_NS || now > deadline + SETTLE_NS) {
        conversation->service = service;
        finish_start(conversation);
    }
    return true;
}

static void talk(struct conversation *conversation, uint64_t now, struct escort_rest *rest)
{
    if (!conversation->has_moved && now < conversation->waiting_until + LATE_NS)
        return;
    uint64_t deadline = next_deadline(&conversation->emulation, now);
    uint64_t wait_ns = deadline == UINT64_MAX ? CLIENT_NO_DEADLINE : clock_left(deadline, now);
    enum client_step step = client_step(&conversation->client, now, wait_ns);
    conversation->has_moved = step == CLIENT_ACTED;
    conversation->waiting_until = step == CLIENT_WAITS ? deadline : 0;
    rest->is_over = step == CLIENT_DONE && !is_deadlocked(&conversation->emulation);
    if (step == CLIENT_ACTED)
        rest->nap_ns = SHORT_NAP_NS;
    if (step == CLIENT_WAITS)
        rest->waited_ns = wait_ns;
}

static struct escort_rest rests(struct escort *escort)
{
    struct conversation *conversation = (struct conversation *)escort;
    struct escort_rest rest = {.nap_ns = UINT64_MAX};
    if (!all_are_in_waits(conversation))
        return rest;
    /* Most calls end within a nap, which costs less than a look. */
    bool is_asleep = conversation->has_napped && all_are_asleep(conversation);
    conversation->has_napped = true;
    if (!is_asleep)
        return (struct escort_rest){.nap_ns = SHORT_NAP_NS};
    uint64_t now = clock_ns();
    if (conversation->stage == SERVER_TALKS) {
        talk(conversation, now, &rest);
    } else if (conversation->stage == SERVER_STARTS) {
        rest.is_over = !try_to_finish_start(conversation, now);
    }
    return rest;
}

static void adopts(struct escort *escort, pid_t parent, pid_t child)
{
    emulation_adopt(&((struct conversation *)escort)->emulation, parent, child);
}

static void forgets(struct escort *escort, pid_t tid)
{
    struct conversation *conversation = (struct conversation *)escort;
    emulation_forget(&conversation->emulation, tid);
    conversation->has_moved = true;
}

static void destroy(struct escort *escort)
{
    struct conversation *conversation = (struct conversation *)escort;
    emulation_end(&conversation->emulation);
    transcript_free(&conversation->line.transcript);
    array_free(&conversation->bystanders);
    free((void *)conversation->messages.data);
    free(conversation);
}

void conversation_attach(struct launch *launch, const struct service *wanted, struct bytes messages,
                         bool real)
{
    struct conversation *conversation = alloc_zeroed(1, sizeof *conversation);
    conversation->escort = (struct escort){adopts, resumes, forgets, rests, destroy};
    conversation->wanted = *wanted;
    conversation->messages = messages;
    emulation_begin(&conversation->emulation, launch, real);
    launch->escort = &conversation->escort;
}

const struct transcript *conversation_transcript(struct conversation *conversation)
{
    struct line *line = &conversation->line.line;
    const int reads = 64; /* other threads may go on writing for ever */
    for (int i = 0; conversation->service && i < reads && line->receive(line) > 0; i++)
        continue;
    return &conversation->line.transcript;
}
