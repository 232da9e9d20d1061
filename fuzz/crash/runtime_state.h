/* runtime_state.h: what glibc and the C++ runtimes keep in memory about the end of a program. It is
 * found by its shape, so it takes no symbols. */
#pragma once
#include "fuzz/crash/stack.h"

/* The message with which glibc is aborting, or NULL. The caller frees it. */
char *runtime_abort_message(const struct stack *stack);

/* Whether the exception that the thread is handling, or terminating for, is a std::bad_alloc. */
bool runtime_has_bad_alloc(const struct stack *stack, uint64_t thread_pointer);
