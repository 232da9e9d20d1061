/* Takes another path on each run, whatever the input. */
#include <stdio.h>

int main(void)
{
    getchar();
    /* The clock and the usual sources of random bytes would repeat. */
    FILE *source = fopen("/proc/sys/kernel/random/uuid", "r");
    unsigned noise = 0;
    if (!source || fscanf(source, "%2x", &noise) != 1)
        return 1;
    for (unsigned i = 0; i < noise; i++)
        putchar('.');
    return 0;
}
