#include "fuzz/trim.h"

#include <string.h>

#include "util/alloc.h"
#include "util/clock.h"

/* Cuts start at this fraction of the input, and halve down to the finest. */
#define COARSEST  4
#define FINEST    256
#define LEAST_CUT ((size_t)4)

static size_t power_of_two_from(size_t size)
{
    return size < 2 ? 1 : (size_t)2 << (63 - __builtin_clzl(size - 1));
}

int trim_input(uint8_t *data, size_t *size, const struct trim_options *options, struct error *error)
{
    AUTO_FREE uint8_t *trial = alloc_resize(NULL, *size, 1);
    for (size_t cut = power_of_two_from(*size) / COARSEST;
         cut >= MAX(power_of_two_from(*size) / FINEST, LEAST_CUT); cut /= 2) {
        /* From the end: formats tend to hold offsets, which a cut further on leaves right. */
        for (size_t end = *size; end > cut; end -= cut) {
            if (*size - cut < options->min_size || clock_ns() > options->deadline_ns)
                break;
            memcpy(mempcpy(trial, data, end - cut), data + end, *size - end);
            int same = options->test(options->context, (struct bytes){trial, *size - cut}, error);
            if (same < 0)
                return same;
            if (same) {
                memmove(data + end - cut, data + end, *size - end);
                *size -= cut;
            }
        }
    }
    return 0;
}
