/* The first byte chooses the path. "B" with a second byte of 0xb6 reads past a block, and with
 * KNOWN_PATH one second byte in 16 does. Neither takes a branch.
 * With MISLEADS, the same instruction does so for any input, but only under the fast tier's
 * allocator, so that the plain binary bears none of those out. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "forkserver/heap/fast/shadow.h"

#ifdef HARNESS
#define PARSE LLVMFuzzerTestOneInput
#else
#define PARSE parse
#endif

static volatile int sink;

int PARSE(const uint8_t *data, size_t size);
int PARSE(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    for (int bit = 0; bit < 8; bit++)
        for (int i = 0; i < (data[0] >> bit & 1) << bit; i++)
            sink = bit;
    volatile uint8_t *block = calloc(32, 1);
    int is_bad = (data[0] == 'B') & (data[1] == 0xb6);
#ifdef KNOWN_PATH
    is_bad = data[1] % 16 == 1;
#endif
#ifdef MISLEADS
    is_bad |= fast_heap_holds((uint64_t)block);
#endif
    sink = block[31 + is_bad];
    free((void *)block);
    return 0;
}

#ifndef HARNESS
int main(int argc, char **argv)
{
    uint8_t data[2];
    return PARSE(data, fread(data, 1, sizeof data, fopen(argv[argc - 1], "rb")));
}
#endif
