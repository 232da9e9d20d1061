/* shortcut.h: a server's run starts out without the kernel. Its service and its connection are in
 * memory (wire.h), and so are the waits for them (polling.h). The first call that needs more, such
 * as a fork or a write to a pipe, makes them real for the rest of the run. */
#pragma once
#include "forkserver/agent/net/wire.h"

/* After peers_snapshot(). */
void shortcut_snapshot(void);
void shortcut_begin_run(void);

/* While the wire is virtual: the result of a call, or NO_ANSWER if it is to take the usual way.
 * With SYSCALL_WAITS, the thread waits until shortcut_stir(). */
long shortcut_answer(const struct call *call);

/* The client has done something to the wire. */
void shortcut_stir(void);

/* Whether all threads wait, now that the current one does. `*wait_ns` gets the time until the first
 * of their deadlines. */
bool shortcut_all_wait(uint64_t *wait_ns);

void shortcut_end(void);
