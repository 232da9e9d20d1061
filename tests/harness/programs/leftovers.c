/* A harness that may leave a freed block to the next call, or exit. */
#include <stdint.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static volatile char *block;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
#ifdef LONG
    if (size > 300)
        abort();
    return 0;
#endif
    if (!block)
        block = malloc(8);
    *block = 1;
    if (size > 1 && data[0] == 'F')
        free((void *)block);
#if !__has_feature(address_sanitizer)
    if (size > 1 && data[0] == 'X')
        exit(3);
#endif
    return 0;
}
