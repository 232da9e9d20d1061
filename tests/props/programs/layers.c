/* Crashes in a function that is inlined twice over, or with an input of 'a' inside libc. */
#include <stdio.h>
#include <stdlib.h>

int *volatile nowhere;

static inline __attribute__((always_inline)) void innermost(int value)
{
    *nowhere = value; /* the fault */
}

static inline __attribute__((always_inline)) void middle(int value)
{
    innermost(value * 3); /* the inner call */
}

static __attribute__((noinline)) int outermost(int value) /* the definition */
{
    if (value == 'a')
        abort();
    if (value == 'x')
        middle(value); /* the outer call */
    return value + 1;
}

int main(void)
{
    printf("%d\n", outermost(getchar()));
    return 0;
}
