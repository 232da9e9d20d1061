/* Takes another path on each run, whatever the input. */
#include <stdio.h>
#include <x86intrin.h>

int main(void)
{
    getchar();
    unsigned long long noise = __rdtsc() * 0x9e3779b97f4a7c15ULL;
    for (unsigned i = 0; i < noise >> 56; i++)
        putchar('.');
    return 0;
}
