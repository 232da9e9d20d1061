/* probe.h: lets one thread of a plain run go on to breakpoints, once that run has its result. */
#pragma once
#include <sys/user.h>

#include "forkserver/tracees.h"
#include "util/table.h"

struct probe {
    pid_t thread;
    struct user_regs_struct registers; /* at its last stop */
    bool lost;                         /* it has ended or crashed, or cannot be stopped */

    int memory;
    struct table planted; /* by address: the byte that belongs there, and whether it is replaced */
    ARRAY(uint64_t) addresses; /* its keys */
    int signal;                /* to deliver when it goes on */
    uint64_t began_ns, began_busy_ns;
};

/* Stop the thread that is most likely to be the cause of a hang. It becomes the stopped one of
 * `tracees`. Returns false if there is none; close the probe in any case. */
bool probe_open(struct probe *probe, struct tracees *tracees);
/* The thread stays stopped, with its code as it was. */
void probe_close(struct probe *probe);

void probe_plant(struct probe *probe, uint64_t address);
/* Take all breakpoints away. */
void probe_clear(struct probe *probe);

/* Begin a turn: some tens of milliseconds of the thread's work, or of its waiting. */
void probe_begin_turn(struct probe *probe);
/* Go on to a breakpoint, which is then taken away, and return its address. Returns 0 when the turn
 * is over; the thread is then stopped wherever it was. */
uint64_t probe_run(struct probe *probe);
/* Run one instruction. */
void probe_step(struct probe *probe);

/* The bytes that its process has in memory. */
uint64_t probe_resident(const struct probe *probe);
