/* checkable.h: whether a target can run under the checking allocator, and have its other accesses
 * confirmed. */
#pragma once
#include "forkserver/common/checks.h"
#include "props/program.h"

/* Whether the checking allocator can stand in for that of the modules seen so far. */
bool crash_can_check_heap(const struct program *program);
/* Why it cannot check `program` here, for that or another reason; or NULL. The caller frees it. */
char *crash_heap_check_obstacle(const struct program *program);
/* The same for the stack and globals. */
const char *crash_bounds_check_obstacle(void);
/* The same for uninitialized memory, or for leaks without a sanitizer. The caller frees it. */
char *crash_origin_check_obstacle(const struct program *program, enum check check);

/* Say which of `checks` cannot work for those reasons, and return the others. */
check_set crash_usable_checks(const struct program *program, check_set checks,
                              const struct notes *notes);
/* Before any run: say as much of that as the program's file tells. */
void crash_say_unusable_checks(const char *path, check_set checks, const struct notes *notes);
