/* handled_fault.h: tells whether a program is ending inside the handler of a fault or an abort().
 */
#pragma once
#include "forkserver/plain.h"
#include "fuzz/crash/stack.h"

/* Whether the thread has had such a signal at all. */
bool handled_fault_is_possible(const struct ending *ending);

/* The first fault or abort() whose handler has not been left, or NULL. It points into `ending`.
 * `stack` is unwound from the ending's moment. */
const struct moment *handled_fault_find(const struct stack *stack, const struct ending *ending);
