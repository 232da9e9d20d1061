/* hot_loop.h: where a run that was cut short spent its time, as far as its edge counts tell. */
#pragma once
#include "forkserver/executor.h"

/* The first of the edges that the run took about as often as any. Which of a loop's edges leads
 * depends on where the run was cut short. EDGE_NONE if it was waiting, not going round. */
uint32_t hot_loop_edge(struct hits hits);

/* Stands for that edge, or else for the run's whole path. */
uint64_t hot_loop_key(const struct run_result *result, struct hits hits);

/* Whether the run has taken `edge` many times. */
bool hot_loop_takes(struct hits hits, uint32_t edge);
