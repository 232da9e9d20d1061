/* Takes, by its input's first byte, each of the ways in which code runs without an edge of its own,
 * and each in which code does not run although what comes before it does. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "library.h"

static jmp_buf escape;
static volatile int total;

__attribute__((constructor)) static void constructed(void)
{
    total = 1;
}

static void at_the_end(void)
{
    total = 2;
}

static void read_options(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--loud") == 0)
            puts("loud"); /* only with the option */
    }
}

static int ascending(const void *first, const void *second)
{
    return *(const char *)first - *(const char *)second;
}

static void on_signal(int number)
{
    total = 3;
    if (number == SIGUSR1)
        total = 4;
}

static void check(int good)
{
    if (!good)
        exit(1);
}

static void bail_out(int really)
{
    if (really)
        longjmp(escape, 1);
}

static void after_bailing_out(void)
{
    total = 5;
}

static void by_pointer(void)
{
    total = 6;
}

static inline __attribute__((always_inline)) void folded_in(void)
{
    total = 7; /* inside the inlined function */
}

static void crashes(void)
{
    if (raise(SIGSEGV))
        total = 10;
}

void large_and_unused(const char *text);
void large_and_unused(const char *text)
{
    for (; *text; text++) {
        printf("%c %d %d %d\n", *text, total, total + 1, total + 2);
        printf("%c %d %d %d\n", *text, total + 3, total + 4, total + 5);
        printf("%c %d %d %d\n", *text, total + 6, total + 7, total + 8);
    }
}

static void dispatch(char *text)
{
    void (*volatile function)(void) = by_pointer;
    switch (text[0]) {
    case 'a':
        qsort(text, 4, 1, ascending);
        break;
    case 'b':
        raise(SIGUSR1);
        break;
    case 'c':
        check(text[1] == 'k');
        total = 8; /* no input passes the check */
        break;
    case 'd':
        bail_out(1);
        after_bailing_out();
        break;
    case 'e':
        function();
        break;
    case 'f':
        total = library_entry(text[1]);
        break;
    case 'g':
        folded_in();
        break;
    case 'x':
        crashes();
        break;
    default:
        total = 9;
    }
}

int main(int argc, char **argv)
{
    char text[8] = "";
    read_options(argc, argv);
    atexit(at_the_end);
    signal(SIGUSR1, on_signal);
    FILE *file = fopen(argv[argc - 1], "r");
    if (!file)
        return 1;
    if (!fread(text, 1, sizeof text - 1, file))
        text[0] = 'z';
    fclose(file);
    if (!setjmp(escape))
        dispatch(text);
    return 0;
}
