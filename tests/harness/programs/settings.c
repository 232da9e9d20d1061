/* A harness that needs its options, and has a bug that only its dictionary reaches. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static uint64_t hash(const uint8_t *data, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value * 131 + data[i];
    return value;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size > 24 || !getenv("FROM_OPTIONS"))
        __builtin_trap();
    for (size_t i = 0; i < size; i++)
        if (data[i] >= 0x80)
            __builtin_trap();
    if (size >= 6 && hash(data, 6) == hash((const uint8_t *)"Zq8#vK", 6))
        abort();
    return 0;
}
