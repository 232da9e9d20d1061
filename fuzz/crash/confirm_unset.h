/* confirm_unset.h: the confirmer of uninitialized memory. What unset_search.h suspects in
 * translated runs counts only if the plain binary touches those bytes before it has set them, and
 * its output or outcome follows what they hold. */
#pragma once
#include "fuzz/crash/crash_setup.h"

/* A confirmer (confirmers.h). */
int confirm_unset(struct crash **found, const struct crash_setup *setup, uint64_t chance,
                  struct bytes input, struct error *error);
