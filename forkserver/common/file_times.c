#include "forkserver/common/file_times.h"

#include <sys/stat.h>

#include "util/clock.h"

/* A time this soon after the launch is not checked against the real clock, which is slow to ask. */
#define SOON_NS (60 * NS_PER_SECOND)

/* As in struct stat. In struct statx, the upper half of the second field is reserved and zero. */
struct stamp {
    int64_t seconds;
    uint64_t ns;
};

/* A later one that is still to come was set by a program, and not by the kernel's clock. */
static bool is_since_launch(const struct world *world, const struct world_host *host,
                            struct stamp stamp)
{
    if (stamp.seconds < 0 || stamp.seconds > UINT32_MAX)
        return false;
    uint64_t ns = (uint64_t)stamp.seconds * NS_PER_SECOND + stamp.ns;
    return ns >= world->launched &&
           (ns < world->launched + SOON_NS || ns <= host->real_ns(host, CLOCK_REALTIME));
}

void file_times_mend(struct world *world, const struct world_host *host, const struct call *call)
{
    struct stamp stamps[4];
    bool extended = call->number == SYS_statx;
    size_t count = extended ? 4 : 3;
    long address = extended ? call->argument[4] + (long)offsetof(struct statx, stx_atime)
                            : call->argument[call->number == SYS_newfstatat ? 2 : 1] +
                                  (long)offsetof(struct stat, st_atim);
    if (world->chance == CHANCE_REAL || !host->read(host, address, stamps, count * sizeof *stamps))
        return;
    for (size_t i = 0; i < count; i++) {
        if (is_since_launch(world, host, stamps[i])) {
            stamps[i] = (struct stamp){chance_date(world->chance)};
            world->read_date = true;
        }
    }
    host->write(host, address, stamps, count * sizeof *stamps);
}
