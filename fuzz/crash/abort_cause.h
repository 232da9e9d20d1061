/* abort_cause.h: why a program aborted. Each runtime is known by its code on the stack and by its
 * state. Standard error is read only for the details of what those have shown, since the program
 * can print anything there. */
#pragma once
#include "fuzz/crash/stack.h"

struct abort_cause {
    char kind[48]; /* "abort" if the program itself chose to */
    char *place;   /* NULL, or the source line that the runtime names; the caller frees it */
    bool out_of_memory;
};

/* `stack` is unwound from `registers`, which are those at the SIGABRT. */
struct abort_cause abort_cause_find(const struct stack *stack,
                                    const struct user_regs_struct *registers, const char *errors);

/* Whether GLib is giving up on an allocation, which it may do by SIGTRAP. */
bool abort_is_glib_allocation(const struct stack *stack);
