/* The part of a target that differs between builds: BUG names the function that crashes, and
 * LETTER the input that it crashes on. */
#include <stddef.h>

#ifndef LETTER
#define LETTER 'O'
#endif

#if LETTER == 'N' /* so that nothing stays where it was */
int filler(int value)
{
    return value > 3 ? value * filler(value - 1) : value;
}
#endif

void BUG(void)
{
    *(volatile int *)NULL = 0; /* NOLINT(clang-analyzer-core.NullDereference) */
}

int logic(int first, int is_open)
{
    if (is_open && first == LETTER)
        BUG();
    if (first > 'a')
        return 1;
    return 0;
}
