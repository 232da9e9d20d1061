/* chains.h: comparisons that one change does not get past. These calls come after direct_try has
 * seen every task. */
#pragma once
#include "fuzz/solve/work.h"

/* Offer series of patches that changed nothing one by one: comparisons joined without a branch. */
void chains_combine(struct seed_work *work);

/* Go on from comparisons that were met to the next in their loop, where edges show no progress. */
void chains_follow(struct seed_work *work);
