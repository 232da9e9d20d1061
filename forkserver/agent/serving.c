#include "forkserver/agent/serving.h"

#include <linux/prctl.h>

#include "forkserver/agent/base/chance.h"
#include "forkserver/agent/files/files.h"
#include "forkserver/agent/net/line.h"
#include "forkserver/agent/net/shortcut.h"
#include "forkserver/agent/tasks/alarms.h"
#include "forkserver/agent/tasks/futexes.h"

#define VIRTUAL_INODE UINT64_MAX

static struct privileges privileges PLACED(large);
static uint8_t scratch[GUEST_SCRATCH_SIZE] PLACED(large);
static struct client client;
static bool has_begun; /* false in a program that a run has just started */

/* The calls of the rules take the same way as the target's own, so that they are undone too. */
struct agent_guest {
    struct network network;
    call_answerer *usual;
    struct registers *registers;
};

enum client_step serving_idle(uint64_t wait_ns)
{
    /* The client bounds the time that passes, and a server that waits is not slow. */
    REPORTS->slept_ns = 0;
    enum client_step step = client_step(&client, chance_now(), wait_ns);
    if (step == CLIENT_WAITS && alarms_may_ring())
        shortcut_end();
    return step;
}

/* A thread has begun to wait on the wire. If it is the last, the client can act at once. Returns
 * whether the thread is to look again. */
static bool act_at_once(const struct agent_guest *own)
{
    enum client_step step = CLIENT_ACTED;
    for (uint64_t wait_ns; step == CLIENT_ACTED && wire.is_virtual && shortcut_all_wait(&wait_ns);)
        step = serving_idle(wait_ns);
    if (step == CLIENT_DONE && !alarms_may_ring() && !futexes_are_deadlocked()) {
        turn_self()->waiting.active = false;
        REPORTS->rested = true;
        own->usual(&(struct call){SYS_exit_group}, own->registers);
    }
    return turn_self()->waiting.deadline <= chance_now();
}

static long make_call(const struct guest *guest, const struct call *call)
{
    const struct agent_guest *own = (const struct agent_guest *)guest;
    long result;
    do
        result = wire.is_virtual ? shortcut_answer(call) : NO_ANSWER;
    while (result == SYSCALL_WAITS && act_at_once(own));
    struct call copy = *call;
    return result == NO_ANSWER ? own->usual(&copy, own->registers) : result;
}

static uint64_t inode_of(const struct network *network, int fd)
{
    (void)network;
    if (!wire.is_virtual)
        return peers_inode_of(fd);
    return wire_carries(fd) ? wire.socket->inode : peers_first_inode_of(fd);
}

static long hold_number(const struct guest *guest)
{
    return guest_call(guest, SYS_open, (long)"/dev/null", O_RDWR);
}

/* Servers do that to have a FILE for each direction. */
static bool copies_connection(const struct call *call)
{
    return call->number == SYS_dup && wire.is_virtual && wire.copy < 0 &&
           wire_carries((int)call->argument[0]) && wire.socket->accepted;
}

static long create(const struct network *network, struct socket *socket, int flags)
{
    if (!socket->accepted)
        shortcut_end();
    if (!wire.is_virtual)
        return peers_create(socket, flags);
    long fd = hold_number(&network->guest);
    socket->inode = VIRTUAL_INODE;
    wire.socket = socket;
    wire.fd = (int)MAX(fd, -1);
    wire.flags = flags;
    return fd;
}

static long make_first(const struct guest *guest, const struct guest_step *step)
{
    return step->first.number == NO_CALL ? 0 : make_call(guest, &step->first);
}

static void leave_program(void)
{
    uint32_t index = __atomic_fetch_add(&SERVED->legacy_count, 1, __ATOMIC_RELAXED);
    SERVED->legacies[index % LEGACY_LIMIT] = (struct legacy){(int)sys(SYS_getpid), privileges};
    peers_leave_program();
}

/* If the worker starts a program in the middle of a conversation, that is the end of it. */
static void begin_program(void)
{
    has_begun = true;
    privileges = STARTED->privileges;
    for (uint32_t i = 0; i < LEGACY_LIMIT; i++) {
        const struct legacy *legacy = &SERVED->legacies[(SERVED->legacy_count + i) % LEGACY_LIMIT];
        if (legacy->pid == sys(SYS_getpid))
            privileges = legacy->privileges;
    }
    peers_begin_program();
    struct job job = ORDERS->jobs[REPORTS->next % JOB_LIMIT];
    client = (struct client){line_begin(), {agent.inputs + job.offset, job.size}};
    client.has_hung_up = client.server_closed = client.is_open = SERVED->has_knocked;
}

long serving_answer(struct call *call, struct registers *registers, call_answerer *usual)
{
    const struct agent_guest own = {
        .network = {{chance_host(), (long)scratch + GUEST_SCRATCH_SIZE, make_call},
                    SOCKETS,
                    inode_of,
                    create,
                    peers_release},
        .usual = usual,
        .registers = registers,
    };
    const struct guest *guest = &own.network.guest;
    if (!has_begun)
        begin_program();
    if (call->number == SYS_execve || call->number == SYS_execveat)
        leave_program();
    if (copies_connection(call))
        return wire.copy = (int)hold_number(guest);
    struct guest_step step;
    if (network_begin(&own.network, call, &step))
        return network_finish(&own.network, &step, make_first(guest, &step));
    if (ORDERS->confined && privileges_begin(&privileges, guest, call, &step))
        return privileges_finish(&privileges, guest, &step, make_first(guest, &step));
    return make_call(guest, call);
}

long serving_snapshot(void)
{
    /* After a real change of user, our own files in /proc would be root's. */
    sys(SYS_prctl, PR_SET_DUMPABLE, 1);
    long result = peers_snapshot();
    shortcut_snapshot();
    return result;
}

void serving_begin_run(struct bytes input, struct registers *registers)
{
    (void)registers;
    files_begin_run((struct bytes){0});
    peers_begin_run();
    shortcut_begin_run();
    privileges_copy(&privileges, &STARTED->privileges);
    SERVED->has_knocked = false;
    client = (struct client){line_begin(), input};
    has_begun = true;
}
