/* journal.h: undoes a run's changes to files. The journal lies in the channel, so that the snapshot
 * process can replay it for a worker that died. */
#pragma once
#include "forkserver/agent/base/agent.h"

void journal_snapshot(void);
void journal_reset(void);

/* Write down how to undo what `call` may do to the files that it names, or to the working
 * directory. Then `make` the call, and return its result. */
long journal_change(const struct call *call, call_maker *make);
