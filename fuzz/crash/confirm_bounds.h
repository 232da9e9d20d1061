/* confirm_bounds.h: shows an access that leaves a stack frame or a global, where no guard page can
 * lie. A hardware breakpoint waits for the suspect's code, and a watchpoint for the byte that it
 * should not touch. */
#pragma once
#include "fuzz/crash/crash_setup.h"

/* A confirmer (confirmers.h), for the setup's suspects. */
int confirm_bounds(struct crash **found, const struct crash_setup *setup, uint64_t chance,
                   struct bytes input, struct error *error);
