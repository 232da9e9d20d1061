/* children.h: waits for children, in a process that blocks SIGCHLD and has more to wait for. */
#pragma once
#include <stdbool.h>

/* A descriptor that is readable when a child has ended. */
int children_watch(void);
/* Reap all that have. Returns whether any child is left. */
bool children_reap(int watch);
