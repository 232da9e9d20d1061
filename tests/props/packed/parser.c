/* A program to pack. An input that starts with a magic number and a word has one of three bugs. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SEPARATE __attribute__((noinline))

static int *volatile nowhere;
static volatile int sum;

SEPARATE static void inner(char kind)
{
    if (kind == 'N')
        *nowhere = 1;
    if (kind == 'A')
        abort();
    if (kind == 'H') {
        volatile char *block = malloc(24);
        block[24 + sum] = 1;
        free((char *)block);
    }
    sum++;
}

SEPARATE static void outer(const char *text)
{
    uint32_t magic;
    memcpy(&magic, text, sizeof magic);
    if (magic == 0x5a3d1e55 && strncmp(text + 4, "wrapped", 7) == 0)
        inner(text[11]);
    sum++;
}

int main(int argc, char **argv)
{
    char text[32] = "";
    FILE *file = fopen(argv[argc - 1], "rb");
    if (!file || !fread(text, 1, sizeof text - 1, file))
        return 1;
    outer(text);
    return 0;
}
