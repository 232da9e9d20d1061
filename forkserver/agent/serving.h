/* serving.h: the agent's half of a server's route (route.h). It applies the rules for sockets and
 * privileges (common/guest.h), and plays the client (common/client.h). */
#pragma once
#include "forkserver/agent/base/agent.h"
#include "forkserver/common/client.h"

typedef long call_answerer(struct call *call, struct registers *registers);

long serving_snapshot(void);
void serving_begin_run(struct bytes input, struct registers *registers);
long serving_answer(struct call *call, struct registers *registers, call_answerer *usual);
enum client_step serving_idle(uint64_t wait_ns);
