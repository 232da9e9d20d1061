/* chance.h: the run's made-up clock and random bytes (common/world.h), inside the target. */
#pragma once
#include "forkserver/agent/base/agent.h"

/* It lies in the channel, so that the run's forks share it. */
#define WORLD (&REPORTS->world)

const struct world_host *chance_host(void);

/* The nanoseconds by which the run's deadlines go, and those that really pass. */
uint64_t chance_now(void);
uint64_t chance_real_ns(void);

void chance_begin_run(void);
/* In a program that the run has started. */
void chance_begin_program(void);
void chance_end_run(void);

/* Have the calling thread's rdtsc instructions fault or work, if this run needs to see them. The
 * agent uses that instruction between runs, and so does any program that starts. */
void chance_trap_ticks(bool on);

/* Do as rdtsc does, or rdtscp. */
void chance_read_ticks(struct registers *registers, bool with_cpu);
/* What rdrand or rdseed gives. */
uint64_t chance_random(void);
