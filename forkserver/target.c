#include "forkserver/target.h"

bool target_exit_is_crash(const struct target *target, int code)
{
    return target->has_crash_exit_code && code == target->crash_exit_code;
}

void target_crash_exits(const struct target *target, const char *image, bool crashes[256])
{
    (void)image;
    for (int code = 0; code < 256; code++)
        crashes[code] = target_exit_is_crash(target, code);
}
