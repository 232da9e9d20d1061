/* self_confinement.h: the calls by which a program puts itself in a sandbox. The agent could not
 * work in there, so they succeed without effect. The launch's own confinement still holds, and a
 * plain run makes them for real. Freestanding. */
#pragma once
#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

#include "util/base.h"

static inline bool confines_itself(uint64_t number, uint64_t first_argument)
{
    return number == SYS_landlock_restrict_self ||
           (number == SYS_seccomp && (int)first_argument <= SECCOMP_SET_MODE_FILTER) ||
           (number == SYS_prctl && (int)first_argument == PR_SET_SECCOMP);
}
