/* calls.h: the routes by which an input goes to a function, through the caller (caller/table.h). */
#pragma once
#include "forkserver/agent/base/agent.h"

long calls_snapshot(void);
void calls_begin_run(struct bytes input, struct registers *registers);
/* The input is a struct mutator_job, and the target is not translated. */
void calls_begin_mutation(struct bytes input, struct registers *registers);
