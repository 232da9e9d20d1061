#include "fuzz/mutate/trim.h"

#include <string.h>

#include "util/alloc.h"
#include "util/clock.h"

/* Cuts start at this fraction of the input and halve. Past the usual finest, they go on only while
 * they work. */
#define COARSEST    4
#define USUAL       32
#define FINEST      256
#define LEAST_CUT   ((size_t)4)
#define BATCH_BYTES MIB

struct trimming {
    const struct trim_options *options;
    uint8_t *data, *scratch;
    size_t size, batch_limit;
};

static size_t power_of_two_from(size_t size)
{
    return size < 2 ? 1 : (size_t)2 << (63 - __builtin_clzl(size - 1));
}

/* Try to cut each piece of that length. From the end: formats tend to hold offsets, which a cut
 * further on leaves right. A cut that works wastes the rest of its batch, so batches grow only
 * while cuts fail. */
static int cut_pieces(struct trimming *job, size_t cut, struct error *error)
{
    const struct trim_options *options = job->options;
    size_t end = job->size, batch = MIN(4, job->batch_limit);
    while (end > cut && job->size - cut >= options->min_size && clock_ns() < options->deadline_ns) {
        struct bytes inputs[TRIM_BATCH_LIMIT];
        size_t count = MIN(batch, (end - 1) / cut), size = job->size - cut;
        for (size_t i = 0, at = end; i < count; i++, at -= cut) {
            uint8_t *input = job->scratch + i * size;
            memcpy(mempcpy(input, job->data, at - cut), job->data + at, job->size - at);
            inputs[i] = (struct bytes){input, size};
        }
        int first = options->test(options->context, inputs, count, error);
        if (first < 0)
            return first;
        bool worked = (size_t)first < count;
        end -= ((size_t)first + worked) * cut;
        if (worked) {
            job->size = size;
            memcpy(job->data, inputs[first].data, size);
            if (*options->mark > end)
                *options->mark -= MIN(*options->mark - end, cut);
        }
        batch = worked ? 1 : MIN(4 * batch, job->batch_limit);
    }
    return 0;
}

int trim_input(uint8_t *data, size_t *size, const struct trim_options *options, struct error *error)
{
    struct trimming job = {options, data, .size = *size};
    job.batch_limit = MIN(options->batch_limit, BATCH_BYTES / (*size + 1) + 1);
    AUTO_FREE uint8_t *scratch = alloc_resize(NULL, *size, job.batch_limit);
    job.scratch = scratch;
    int code = 0;
    for (size_t cut = power_of_two_from(*size) / COARSEST, fraction = USUAL;
         !code && cut >= MAX(power_of_two_from(*size) / fraction, LEAST_CUT); cut /= 2) {
        code = cut_pieces(&job, cut, error);
        fraction = *size - job.size > *size / 8 ? FINEST : USUAL;
        *size = job.size;
    }
    return code;
}
