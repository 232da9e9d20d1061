/* Switches of several shapes, string comparisons, and a function that does not return. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEEP __attribute__((noinline))
/* Each case differs in shape, so that no compiler turns the switch into a table of values. */
#define SEVEN_CASES(first)                                                                         \
    case (first):                                                                                  \
        total += 3;                                                                                \
        break;                                                                                     \
    case (first) + 1:                                                                              \
        total *= 5;                                                                                \
        break;                                                                                     \
    case (first) + 2:                                                                              \
        puts("two");                                                                               \
        __attribute__((fallthrough));                                                              \
    case (first) + 3:                                                                              \
        total ^= 9;                                                                                \
        break;                                                                                     \
    case (first) + 4:                                                                              \
        total /= 7;                                                                                \
        break;                                                                                     \
    case (first) + 5:                                                                              \
        total <<= 2;                                                                               \
        break;                                                                                     \
    case (first) + 6:                                                                              \
        putchar(total);                                                                            \
        break;

static volatile int total;

KEEP _Noreturn void give_up(void)
{
    fprintf(stderr, "gave up at %d\n", total);
    exit(1);
}

KEEP void by_argument(int kind)
{
    switch (kind) {
        SEVEN_CASES(10)
    default:
        give_up();
    }
}

KEEP void in_loop(const unsigned char *text)
{
    for (; *text; text++)
        switch (*text) {
            SEVEN_CASES('a')
        case 'z':
            return;
        }
}

KEEP void from_memory(const long *kind)
{
    switch (*kind) {
        SEVEN_CASES(0)
    }
}

KEEP void masked(unsigned bits)
{
    switch (bits & 7) {
        SEVEN_CASES(0)
    case 7:
        total--;
    }
}

KEEP void unchecked(unsigned kind)
{
    switch (kind) {
        SEVEN_CASES(0)
    default:
        __builtin_unreachable();
    }
}

KEEP int work(int argc, char **argv)
{
    char line[64] = "";
    if (argc < 2 || !fgets(line, sizeof line, stdin) || strcasecmp(line, "open sesame") == 0)
        give_up();
    long kind = strtol(line, NULL, 10);
    by_argument((int)kind);
    in_loop((const unsigned char *)argv[1]);
    from_memory(&kind);
    masked((unsigned)kind);
    unchecked((unsigned)kind % 7 + (unsigned)argc - 2);
    return kind == 0x52494646;
}

int main(int argc, char **argv)
{
    return work(argc, argv) ? 2 : 0;
}
