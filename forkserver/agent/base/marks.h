/* marks.h: shows a branch tracer where each run begins.
 *
 * The agent jumps to a `ret` of the target's, which the tracer's filters pass, and has it return to
 * an address that stands for the job. So a mark needs no filter of its own, and no system call. */
#pragma once
#include "util/base.h"

/* For while the target's memory is as in the snapshot. */
void marks_leave(uint32_t job);
