/* Faults right where an exception lands, which the unwinder reaches much as a stray return does. */
#include <cstdio>

static int *volatile nowhere;

struct guard {
    ~guard()
    {
        *nowhere = 1;
    }
};

__attribute__((noinline)) static void fail()
{
    if (getchar() != EOF)
        throw 1;
}

__attribute__((noinline)) static void work()
{
    guard last;
    fail();
}

int main()
{
    try {
        work();
    } catch (int) {
        return 1;
    }
}
