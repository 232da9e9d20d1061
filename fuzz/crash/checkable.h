/* checkable.h: whether a target can run under the checking allocator. */
#pragma once
#include "props/program.h"

/* Whether the checking allocator can stand in for that of the modules seen so far. */
bool crash_can_check_heap(const struct program *program);
/* Why it cannot check `program` here, for that or another reason; or NULL. The caller frees it. */
char *crash_heap_check_obstacle(const struct program *program);
