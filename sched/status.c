#include "sched/status.h"

const char *sched_stage_name(enum stage stage)
{
    static const char *const names[] = {"warm-up", "exploitation", "exploration"};
    return names[stage];
}
