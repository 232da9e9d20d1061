/* Times the time stamp counter before it reads its input, as some libraries do when loaded. */
#include "scenario.h"

#include <x86intrin.h>

SCENARIO(counter)
{
    uint64_t first = __rdtsc();
    exit((int)((__rdtsc() - first) / 1000));
}

int main(int argc, char **argv)
{
    for (long i = 0; i < 5000000; i++)
        __rdtsc();
    return scenario_main(argv[argc - 1]);
}
