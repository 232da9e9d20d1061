/* stub.h: the executable that holds only the agent (exec.h). */
#pragma once
#include "forkserver/agent/base/agent.h"

/* In the snapshot process, while the agent's initialized data is untouched: write the stub. It and
 * the channel, whose descriptor is `channel`, stay open in every process. Returns 0 or -errno. */
long stub_snapshot(int channel);

int stub_descriptor(void);
int stub_channel(void);

/* Whether this process still has what a stub needs. */
bool stub_can_start(void);
