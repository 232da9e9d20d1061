#include "fuzz/run/cpu.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "fuzz/store/listing.h"
#include "util/alloc.h"
#include "util/file.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

/* NULL if it cannot be read. */
static char *read_small(const char *directory, const char *name)
{
    AUTO_FREE char *path = alloc_format("%s/%s", directory, name);
    char *text = NULL;
    file_read(path, MIB, &text, NULL, &(struct error){0});
    return text;
}

unsigned cpu_parse_quota(const char *text)
{
    char *rest;
    long long quota = strtoll(text, &rest, 10), period = strtoll(rest, NULL, 10);
    return quota > 0 && period > 0 ? (unsigned)MIN((quota - 1) / period + 1, UINT_MAX) : UINT_MAX;
}

/* The least quota of our cgroup and those above it, under either version of cgroups. */
static unsigned quota(void)
{
    AUTO_FREE char *old_quota = read_small(CGROUP_ROOT, "cpu/cpu.cfs_quota_us");
    AUTO_FREE char *old_period = read_small(CGROUP_ROOT, "cpu/cpu.cfs_period_us");
    if (old_quota && old_period) {
        AUTO_FREE char *both = alloc_format("%s %s", old_quota, old_period);
        return cpu_parse_quota(both);
    }
    AUTO_FREE char *groups = read_small("/proc/self", "cgroup");
    const char *ours = groups ? strstr(groups, "0::/") : NULL;
    ours = ours ? ours + strlen("0::") : "/";
    AUTO_FREE char *path = alloc_format(CGROUP_ROOT "%.*s", (int)strcspn(ours, "\n"), ours);
    unsigned least = UINT_MAX;
    for (; strlen(path) >= strlen(CGROUP_ROOT); *strrchr(path, '/') = '\0') {
        AUTO_FREE char *limit = read_small(path, "cpu.max");
        if (limit)
            least = MIN(least, cpu_parse_quota(limit));
    }
    return least;
}

unsigned cpu_available(void)
{
    cpu_set_t allowed;
    unsigned count = sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : CPU_COUNT(&allowed);
    unsigned limit = quota();
    return MIN(count, limit);
}

/* Count, for each CPU, the user processes that are bound to it alone. */
static void count_bound(unsigned *bound)
{
    name_list names = {0};
    listing_names(&names, "/proc", "");
    array_each (name, &names) {
        pid_t pid = (pid_t)strtol(*name, NULL, 10);
        cpu_set_t set;
        if (pid <= 0 || sched_getaffinity(pid, sizeof set, &set) || CPU_COUNT(&set) != 1)
            continue;
        AUTO_FREE char *directory = alloc_format("/proc/%d", pid);
        AUTO_FREE char *memory = read_small(directory, "statm");
        bool kernel_thread = !memory || *memory == '0';
        for (int cpu = 0; !kernel_thread && cpu < CPU_SETSIZE; cpu++)
            bound[cpu] += CPU_ISSET(cpu, &set) != 0;
    }
    listing_free_names(&names);
}

/* Instances that start together all see the same CPUs free. An abstract socket name is a lock
 * that needs no file and ends with its owner; nothing listens on it. Returns -1 if it is taken. */
static int claim_cpu(int cpu)
{
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "slime-pt-cpu-%d", cpu);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    close(fd);
    return -1;
}

static int choose(cpu_set_t candidates, int *claim)
{
    unsigned bound[CPU_SETSIZE] = {0};
    if (CPU_COUNT(&candidates) > 1)
        count_bound(bound);
    int here = sched_getcpu(), least_bound = -1;
    while (CPU_COUNT(&candidates)) {
        int best = here >= 0 && CPU_ISSET(here, &candidates) ? here : -1;
        for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
            if (CPU_ISSET(cpu, &candidates) && (best < 0 || bound[cpu] < bound[best]))
                best = cpu;
        if ((*claim = claim_cpu(best)) >= 0)
            return best;
        least_bound = least_bound < 0 ? best : least_bound;
        CPU_CLR(best, &candidates);
    }
    return least_bound;
}

static int bind_to(int cpu)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    return sched_setaffinity(0, sizeof set, &set);
}

int cpu_take(cpu_set_t *left, uint64_t wanted, int *claim, struct error *error)
{
    *claim = -1;
    cpu_set_t set = *left;
    if (wanted != CPU_ANY) {
        if (wanted >= CPU_SETSIZE || !CPU_ISSET(wanted, &set))
            return error_set(error, -EINVAL,
                             "CPU %lu is not among those this process may use: leave out -b, or "
                             "choose one that 'taskset -cp $$' lists",
                             wanted);
        CPU_ZERO(&set);
        CPU_SET(wanted, &set);
    }
    int cpu = choose(set, claim);
    CPU_CLR(cpu, left);
    return bind_to(cpu) ? error_system(error, "cannot use CPU %d", cpu) : 0;
}

int cpu_bind(uint64_t wanted, int *claim, struct error *error)
{
    *claim = -1;
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed))
        return error_system(error, "cannot find out which CPUs this process may use");
    return cpu_take(&allowed, wanted, claim, error);
}

cpu_set_t cpu_stay(void)
{
    cpu_set_t former = {0};
    if (!sched_getaffinity(0, sizeof former, &former))
        bind_to(sched_getcpu());
    return former;
}

void cpu_roam(const cpu_set_t *cpus)
{
    sched_setaffinity(0, sizeof *cpus, cpus);
}
