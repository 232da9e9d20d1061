/* streaks.h: lets a harness's calls follow each other without a reset, as they do under libFuzzer.
 *
 * A short call takes far less time than its reset, which has to put back every page that any call
 * has written. So in a batch, a call that has returned and changed nothing but memory is followed
 * by the next at once, until the reset is a small part of the time. fuzz/streaks.h repeats whatever
 * matters after a reset, and ends the streaks as soon as that goes otherwise. */
#pragma once
#include "forkserver/agent/base/agent.h"

/* As a route's `answer` and `skips_reset`. */
long streaks_answer(struct call *call, struct registers *registers,
                    long (*usual)(struct call *call, struct registers *registers));
bool streaks_skip_reset(void);

void streaks_begin_run(void);
