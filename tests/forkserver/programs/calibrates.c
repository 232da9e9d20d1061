/* Times the time stamp counter before it reads its input, as some libraries do when loaded. */
#include "scenario.h"

#include <sys/mman.h>
#include <x86intrin.h>

SCENARIO(counter)
{
    uint64_t first = __rdtsc();
    exit((int)((__rdtsc() - first) / 1000));
}

int main(int argc, char **argv)
{
    for (long i = 0; i < 1000000; i++) {
        __rdtsc();
        if (i % 500 == 0) /* as an allocator may */
            munmap(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
    }
    return scenario_main(argv[argc - 1]);
}
