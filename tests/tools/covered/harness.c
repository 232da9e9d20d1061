/* A libFuzzer harness, whose entry has no branch. */
#include <stdint.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static volatile int total;

static void rare(void)
{
    free(malloc(1));
    total = 1; /* after the sanitizer's allocator */
}

static void never(void)
{
    total = 2;
}

static void parse(const uint8_t *data, size_t size)
{
    if (size && data[0] == 'x')
        rare();
    if (size > 1 << 30)
        never();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    parse(data, size);
    return 0;
}
