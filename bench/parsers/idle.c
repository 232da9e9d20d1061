/* A parser that only sleeps, so that a campaign uses almost no CPU time. */
#include <unistd.h>

#include "parse.h"

int parse(const char *text, size_t size)
{
    usleep(10000);
    return size > 0 && text[0] == 'a';
}
