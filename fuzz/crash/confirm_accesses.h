/* confirm_accesses.h: the errors of the heap, the stack and globals, in the order of their causes.
 */
#pragma once
#include "fuzz/crash/crash_setup.h"

/* A confirmer (confirmers.h). */
int confirm_accesses(struct crash **found, const struct crash_setup *setup, uint64_t chance,
                     struct bytes input, struct error *error);
