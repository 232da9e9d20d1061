/* origin_group.h: groups errors by where their memory came from. That is the cause of a leak, and
 * memory that was never set is one bug however many places use it. */
#pragma once
#include "fuzz/crash/crash_record.h"

/* So many errors of one kind are reported for one input. */
#define ORIGINS_PER_INPUT 8

/* Make `crash`, which has its stack and `allocation`, a finding of `check` with a place and a
 * signature. With `in_frame`, the memory is of the first frame of `allocation`. Returns false if no
 * code of the program's own has asked for it, or if the list `found` has that bug or its cause. */
bool origin_group(struct crash *crash, enum check check, bool in_frame, const struct crash *found);
