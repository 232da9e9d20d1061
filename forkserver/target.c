#include "forkserver/target.h"

bool target_exit_is_crash(const struct target *target, int code)
{
    return target->has_crash_exit_code && code == target->crash_exit_code;
}
