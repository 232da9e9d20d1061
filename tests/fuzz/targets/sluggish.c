/* sluggish HANGS WAY MS FILE: some inputs hang, in one of HANGS places, and a few crash after MS
 * milliseconds. WAY is "spin" or "sleep". Neither takes an edge that other inputs do not take. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FOREVER_MS 100000

static int sleeps;

static long now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Each use is a loop of its own, which goes round at least twice. */
#define PASS(ms)                                                                                   \
    for (long turns = 0, end = now_us() + (ms)*1000L; (turns < 2) | (now_us() < end); turns++)     \
    (void)(sleeps && usleep(1000 * (ms) * !turns))
#define HANG(n) PASS(FOREVER_MS *(place == (n)))
#define FOUR(n)                                                                                    \
    HANG(n);                                                                                       \
    HANG((n) + 1);                                                                                 \
    HANG((n) + 2);                                                                                 \
    HANG((n) + 3)

int main(int argc, char **argv)
{
    unsigned char input[3] = {0};
    FILE *file = argc == 5 ? fopen(argv[4], "r") : NULL;
    if (!file || fread(input, 1, sizeof input, file) < sizeof input)
        return 1;
    sleeps = strcmp(argv[2], "sleep") == 0;
    int place = (input[0] > 200) * (1 + input[1] % (int)strtol(argv[1], NULL, 10));
    FOUR(1);
    FOUR(5);
    FOUR(9);

    int fails = input[2] / 4 == 'A' / 4;
    PASS(fails * (int)strtol(argv[3], NULL, 10));
    volatile int good, *const places[] = {&good, NULL};
    *places[fails] = 1;
    return 0;
}
