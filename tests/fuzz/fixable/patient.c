/* A program whose bugs the compiler's flags mend or move. The input's first byte chooses one. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#ifndef MENDED
#define MENDED "" /* the letters of the bugs that are fixed */
#endif
#ifndef PADDING
#define PADDING 1
#endif
#define TEXT(number)    #number
#define NOPS(number)    __asm__ volatile(".fill " TEXT(number) ", 1, 0x90")
#define APART           __attribute__((noinline))
#define IS_BUGGY(which) (!strchr(MENDED, which))

static int *volatile nowhere;
static volatile unsigned sink;

APART static void store(void)
{
    *nowhere = 1; /* the store */
}

APART static void divide(void)
{
    static volatile unsigned zero;
    sink = sink / zero; /* NOLINT(clang-analyzer-core.DivideZero) */
}

APART static void overflow(void)
{
    volatile size_t size = 16;
    volatile char *block = malloc(size);
    block[size] = 0;
    free((void *)block);
}

APART static void toss(void)
{
    unsigned char die;
    if (getrandom(&die, 1, 0) == 1 && die % 8 == 0)
        *nowhere = 2;
}

APART static void help(void)
{
    for (int i = 0; i < 1000; i++)
        sink = sink + 1;
}

APART static void spin(volatile char how)
{
    while (how == 'S') { /* the first loop */
        help();
        sink = sink + 2;
    }
    while (how == 'T') /* the second loop */
        sink = sink ^ 3;
}

APART static unsigned recurse(unsigned depth)
{
    return depth < 2 ? sink : recurse(depth - 1) ^ recurse(depth - 2) * 3;
}

APART static void *leak(void)
{
    return memset(malloc(4 << 20), 1, 4 << 20); /* the leak */
}

APART static void fill_disk(void)
{
    static char page[1 << 20];
    for (int file = open("filled", O_WRONLY | O_CREAT, 0600);;)
        sink = write(file, page, sizeof page);
}

APART static void obey(const char *text, int is_strict)
{
    static void *volatile last;
    char order = text[0];
    if (order == 'N' && (IS_BUGGY('N') || (strchr(MENDED, '-') && text[1] == '!')))
        store();
    if (order == 'N' && strchr(MENDED, '/'))
        divide();
    if (order == 'N' && strchr(MENDED, '~'))
        spin('T');
    if (order == 'A' && is_strict && IS_BUGGY('A'))
        divide();
    if (order == 'H' && IS_BUGGY('H'))
        overflow();
    if (order == 'C' && IS_BUGGY('C'))
        toss();
    if ((order == 'S' || order == 'T') && IS_BUGGY(order))
        spin(order);
    if (order == 'Y' && time(NULL) < 1500000000)
        abort();
    if (order == 'R' && IS_BUGGY('R'))
        sink = recurse(90);
    if (order == 'W' && IS_BUGGY('W'))
        pause();
    if (order == 'D' && IS_BUGGY('D'))
        fill_disk();
    while (order == 'M' && IS_BUGGY('M')) {
        last = calloc(1, 40 << 20);
        free(last);
        last = leak();
    }
}

/* patient [--strict] [--needs=FILE] [INPUT] */
int main(int argc, char **argv)
{
    const char *needed = ".";
    int is_strict = 0;
    NOPS(PADDING);
    for (; argc > 1 && argv[1][0] == '-'; argc--, argv++) {
        is_strict |= strcmp(argv[1], "--strict") == 0;
        needed = strchr(argv[1], '=') ? strchr(argv[1], '=') + 1 : needed;
    }
    FILE *file = argc > 1 ? fopen(argv[1], "r") : stdin;
    char text[64] = "";
#ifdef EXTENSION
    if (!strstr(argv[1], EXTENSION))
        return 1;
#endif
    if (!file || !fgets(text, sizeof text, file) || access(needed, F_OK))
        return 1;
    if (strchr(MENDED, '.'))
        pause();
    /* The key keeps a short campaign from finding other bugs than its seeds have. */
    if (strstr(text, "key"))
        obey(text, is_strict);
    return 0;
}
