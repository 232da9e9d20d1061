/* A library whose entry has no branch. */
#include "library.h"

static int classify(int letter)
{
    if (letter == 'v')
        return 1; /* a v follows */
    return 0;
}

int library_entry(int letter)
{
    int kind = classify(letter);
    return kind + 10;
}

int library_unused(void)
{
    return 11;
}
