/* A libFuzzer harness, or with -DMAIN a program, with faults that only a sanitizer sees. */
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    volatile char *block = malloc(8);
    volatile int number = INT_MAX;
    if (size > 0 && data[0] == 'H')
        block[7 + size] = 1;
    if (size > 0 && data[0] == 'I')
        number += (int)size;
    if (size > 0 && data[0] == 'U' && block[0] == 1)
        puts("unset");
    free((void *)block);
    if (size > 0 && data[0] == 'F')
        block[0] = 1;
    return number & 0;
}

#ifdef MAIN
int main(int argc, char **argv)
{
    uint8_t data[4];
    FILE *file = fopen(argv[argc - 1], "rb");
    return LLVMFuzzerTestOneInput(data, fread(data, 1, sizeof data, file));
}
#endif
