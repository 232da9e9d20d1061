#include "fuzz/crash/samples.h"

#include <string.h>

#define STRIDE 32
/* How far new paths may run ahead of the rate, in executions. */
#define ADVANCE ((int64_t)64 * SAMPLE_RATE)

void samples_offer(struct samples *samples, struct bytes input, uint64_t checksum, uint32_t source,
                   uint64_t chance)
{
    samples->credit++;
    uint32_t *path = &samples->paths[checksum % COUNT_OF(samples->paths)];
    uint32_t mark = (uint32_t)(checksum >> 32) | 1;
    bool is_wanted = ++samples->offers % STRIDE == 0 || samples->credit > 0 ||
                     (samples->credit > -ADVANCE && *path != mark);
    if (!is_wanted || samples->count == SAMPLE_LIMIT || input.size > SAMPLE_BYTES - samples->bytes)
        return;
    *path = mark;
    samples->credit -= SAMPLE_RATE;
    samples->chance = chance;
    samples->sources[samples->count] = source;
    samples->inputs[samples->count++] = (struct bytes){
        memcpy(samples->buffer + samples->bytes, input.data, input.size), input.size};
    samples->bytes += input.size;
}

void samples_balance(struct samples *samples, uint64_t executions, uint64_t screened)
{
    samples->credit =
        (int64_t)(executions - (screened + samples->count - samples->next) * SAMPLE_RATE);
}

void samples_drop(struct samples *samples, size_t count)
{
    samples->next += count;
    if (samples->next == samples->count)
        samples->next = samples->count = samples->bytes = 0;
}
