#include "forkserver/requirements.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

/* A campaign maps the memory that it shares with the target three times: to fuzz, to solve
 * comparisons and to check the heap. */
#define ADDRESS_SPACE_NEEDED (1280 * MIB)
/* The agent reserves private memory in the target, for its files and for the snapshot. */
#define DATA_NEEDED (256 * MIB)

static int check_limit(int resource, char option, size_t needed, bool has_shadow_memory,
                       struct error *error)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) || limit.rlim_cur == RLIM_INFINITY)
        return 0;
    if (has_shadow_memory)
        return error_set(error, -ENOMEM,
                         "the target's sanitizer cannot start under 'ulimit -%c': lift that limit. "
                         "slime-pt limits the memory that the target really uses",
                         option);
    if (limit.rlim_cur < needed)
        return error_set(error, -ENOMEM,
                         "'ulimit -%c' is %lu, and slime-pt needs at least %zu: raise or lift that "
                         "limit. To limit only the target, use -m",
                         option, limit.rlim_cur / KIB, needed / KIB);
    return 0;
}

/* The sandbox and the agent find the processes that they have to end there. */
static int check_proc(struct error *error)
{
    if (access("/proc/thread-self/children", F_OK) == 0)
        return 0;
    if (access("/proc/thread-self", F_OK))
        return error_set(error, -ENOENT, "slime-pt needs /proc: mount it");
    return error_set(error, -ENOTSUP,
                     "this kernel has no /proc/PID/task/TID/children, by which slime-pt finds the "
                     "target's processes: use one built with CONFIG_PROC_CHILDREN");
}

int requirements_check(bool has_shadow_memory, struct error *error)
{
    int code = check_proc(error);
    if (!code)
        code = check_limit(RLIMIT_AS, 'v', ADDRESS_SPACE_NEEDED, has_shadow_memory, error);
    return code ? code : check_limit(RLIMIT_DATA, 'd', DATA_NEEDED, has_shadow_memory, error);
}
