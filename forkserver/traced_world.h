/* traced_world.h: gives a program under ptrace its made-up clock and random bytes (common/world.h).
 * Its threads and forks share them, and so do the programs that it starts in a run. */
#pragma once
#include "forkserver/common/world.h"
#include "forkserver/sandbox/tree.h"
#include "forkserver/tracees.h"

struct traced_world {
    struct world_host host;
    struct world world;
    bool skips_sleeps; /* set while nothing else is running */
    bool drew; /* it has taken more of the time or chance than any program does as it is loaded */
    uint64_t output_hash; /* of what it has written since its run began */

    /* Private. */
    bool hashes_output;
    pid_t tid;       /* that the host stands for at present */
    uint64_t loader; /* where it is mapped, or 0 */
    bool has_allocator_key;
    bool has_alarm;
    pid_list newcomers; /* have just started a program, and have no trap on rdtsc yet */
    pid_list leavers;   /* have had it lifted, to start one */
    unsigned burst;     /* of trapped rdtsc instructions, with no calls but for memory between */
    uint64_t call_site; /* the address of a syscall instruction */
    pid_t lifter;       /* is about to make a call of ours there */
    ARRAY(struct pending_call) pending;
};

/* `tid` has just started the program. Its system calls and signals must stop from here on. */
void traced_world_begin(struct traced_world *traced, pid_t tid, uint64_t chance, uint64_t launched);
/* `tid` has just started another program, which is to share the world. */
void traced_world_begin_program(struct traced_world *traced, pid_t tid);
/* It has come to the snapshot point, and goes on. */
void traced_world_begin_run(struct traced_world *traced);
/* Does nothing to one that is zeroed. */
void traced_world_end(struct traced_world *traced);

/* Take a stop of one of those tracees. Returns whether it was the world's own doing, and is no
 * concern of the caller's. */
bool traced_world_follow(struct traced_world *traced, struct tracees *tracees,
                         const struct tracee_stop *stop);
