/* A harness that fails if it is called twice in one process. */
#include <stdint.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static volatile int calls, sink;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (calls++)
        abort();
    if (size && data[0] == 'a')
        sink++;
    return 0;
}
