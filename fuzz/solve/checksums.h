/* checksums.h: tells checksums from other comparisons. A false one is costly, since every input
 * that the solver tries then needs a logged run. */
#pragma once
#include "fuzz/solve/work.h"

/* Add the tasks that check a checksum to the trial's list. Call it after direct_try has seen every
 * task. */
void checksums_find(struct seed_work *work);
