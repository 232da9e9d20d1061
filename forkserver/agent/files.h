/* files.h: undoes a run's changes to files. The journal lies in the channel, so that the original
 * can replay it for a worker that died. */
#pragma once
#include "forkserver/agent/agent.h"

void files_snapshot(void);
void files_reset(void);

/* If `call` names a file that it may create, change or remove, or changes the working directory:
 * write down how to undo that, `make` the call, and return true. */
bool files_change(const struct call *call, call_maker *make, long *result);
