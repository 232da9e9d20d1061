/* file_times.h: the times of files in a made-up world (world.h). The kernel stamps files by the
 * real clock, so one that was touched since the launch is shown with the world's date instead.
 * Freestanding. */
#pragma once
#include "forkserver/common/world.h"

/* Whether the call gives a file's times. */
static inline bool file_times_are_asked(const struct call *call, const struct syscall_row *row)
{
    return row->use & USE_MEASURES && call->number != SYS_lseek;
}

/* Mend the answer to such a call, which has succeeded. */
void file_times_mend(struct world *world, const struct world_host *host, const struct call *call);
