/* detour.h: leads a run to the files that stand in for those of a rebuilt target. */
#pragma once
#include "forkserver/common/syscall_table.h"

/* If the call runs, reads or asks about such a file, put the stand-in's path in its arguments. */
void detour_apply(struct call *call);
