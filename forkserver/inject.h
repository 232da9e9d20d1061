/* inject.h: puts the agent into a stopped process. */
#pragma once
#include "forkserver/held_threads.h"
#include "util/error.h"

/* Load the agent into the process of `threads`, whose /proc/PID/mem is `memory`. Returns our own
 * descriptor of an empty memory file that the agent will map as its channel, and sets `*theirs` to
 * the process's. */
int inject_agent(const held_threads *threads, int memory, int *theirs, struct error *error);

/* Once the channel has its orders: have the agent take over each thread, and let go of them. */
void inject_start(const held_threads *threads, int theirs);
