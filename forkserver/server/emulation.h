/* emulation.h: applies the rules for a server's sockets and privileges (common/guest.h) to all
 * threads of a launch under ptrace, and knows which call each of them is in. */
#pragma once
#include <sys/user.h>

#include "forkserver/common/network.h"
#include "forkserver/common/privileges.h"
#include "forkserver/launch.h"
#include "util/array.h"

struct emulated_thread {
    pid_t tid;
    struct privileges privileges;
    bool is_in_call;
    struct call call;  /* that it is in, or was in last */
    uint64_t deadline; /* of that call, by clock_ns(); or UINT64_MAX */
    bool reenters;     /* set to have it make the call again, if that is interrupted */

    /* Private. */
    enum {
        RULES_NONE,
        RULES_NETWORK,
        RULES_PRIVILEGES,
        RULES_DOOR,
    } rules;
    struct guest_step step;
};

struct emulation {
    struct network network;
    struct sockets sockets;  /* the peer of a real one is a socket for its client, if it is bound */
    int files[SOCKET_LIMIT]; /* that real Unix sockets are bound to, or -1 */
    ARRAY(struct emulated_thread) threads;
    uint64_t timer; /* when the last one that was set goes off, by clock_ns() */

    /* Private. */
    struct emulated_memory {
        struct world_host host;
        pid_t tid; /* that the rules act on at present */
    } memory;
    int door;
    bool is_confined;
};

/* `emulation` must not move. With `real`, the sockets are only watched. */
void emulation_begin(struct emulation *emulation, const struct launch *launch, bool real);
void emulation_end(struct emulation *emulation);

/* As for an escort (escort.h). */
void emulation_adopt(struct emulation *emulation, pid_t parent, pid_t child);
void emulation_forget(struct emulation *emulation, pid_t tid);
/* Returns the thread if it is entering a system call. */
const struct emulated_thread *emulation_resume(struct emulation *emulation, pid_t tid);

/* NULL if there is none. Valid until a thread is adopted or forgotten. */
struct emulated_thread *emulation_thread(const struct emulation *emulation, pid_t tid);
