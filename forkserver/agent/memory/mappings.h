/* mappings.h: the calls that change the address space, and their undoing.
 *
 * A fresh page costs far more than a cleared one, so the heap and anonymous mappings that recur
 * stay mapped between runs. Within a run, what the target unmaps faults as it should. */
#pragma once
#include "forkserver/agent/base/agent.h"

void mappings_snapshot(void);
/* Also restores the pages. */
void mappings_reset(void);

/* In a program that the run has started, and that `key` tells from others. */
void mappings_begin_program(uint64_t key);
/* This process is about to go on, perhaps after one with other code at the same addresses. A tracer
 * that decodes has to know. */
void mappings_resume(void);

/* Make a call with EFFECT_MEMORY. */
long mappings_change(const struct call *call);
