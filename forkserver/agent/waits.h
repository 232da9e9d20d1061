/* waits.h: the calls that only ask or wait, and how they move the run's made-up clock. */
#pragma once
#include "forkserver/agent/base/agent.h"

/* Have `make` carry out a call that may wait, or that sets a timer. A wait that only time can end
 * takes none, and ends the run as a timeout if the run has then slept for too long. */
long waits_make(const struct call *call, call_maker *make);
