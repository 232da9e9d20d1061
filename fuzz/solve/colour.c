#include "fuzz/solve/colour.h"

#include <ctype.h>
#include <string.h>

#include "util/alloc.h"

#define PIECES 4 /* into which a range is cut when it changes the path */

struct range {
    size_t start, end, run;
};
typedef ARRAY(struct range) range_array;

struct colouring {
    struct trial *trial;
    size_t seed_run, last_run;
    const uint8_t *paint; /* a new value for each byte */
    byte_array *twin, next;
};

static uint8_t recolour(uint8_t byte, struct rng *rng)
{
    static const uint8_t classes[][2] = {
        {'0', '9'}, {'a', 'f'}, {'g', 'z'}, {'A', 'F'}, {'G', 'Z'}};
    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        unsigned first = classes[i][0], count = classes[i][1] - first + 1;
        if (byte - first < count)
            return (uint8_t)(first + (byte - first + 1 + rng_below(rng, count - 1)) % count);
    }
    for (;;) {
        uint8_t other = (uint8_t)rng_next(rng);
        if (other != byte && other && !isalnum(other) && !isspace(other))
            return other;
    }
}

static void cut(range_array *ranges, struct range range)
{
    size_t step = (range.end - range.start + PIECES - 1) / PIECES;
    for (size_t start = range.start; start < range.end; start += step)
        array_push(ranges, (struct range){start, MIN(start + step, range.end)});
}

/* Offer the twin with these ranges painted too; it is left in `next`. */
static size_t offer(struct colouring *job, const struct range *ranges, size_t count)
{
    trial_copy(&job->next, trial_view(job->twin));
    for (const struct range *range = ranges; range < ranges + count; range++)
        memcpy(job->next.items + range->start, job->paint + range->start,
               range->end - range->start);
    return trial_offer(job->trial, &job->next);
}

/* Paint ranges that each keep the path. Together they may not. */
static void merge(struct colouring *job, const struct range *ranges, size_t count)
{
    if (!count || job->trial->results.count > job->last_run + 32)
        return;
    size_t run = offer(job, ranges, count);
    if (trial_same_path(job->trial, run, job->seed_run) && job->next.count == job->twin->count) {
        trial_copy(job->twin, trial_view(&job->next));
    } else if (count > 1) {
        merge(job, ranges, count / 2);
        merge(job, ranges + count / 2, count - count / 2);
    }
}

/* Try each range, as far as the runs go, and replace them by the pieces of those that failed. */
static void run_round(struct colouring *job, range_array *ranges)
{
    range_array pieces = {0};
    size_t count = MIN(ranges->count, job->last_run - job->trial->results.count), good = 0;
    for (size_t i = 0; i < count; i++)
        ranges->items[i].run = offer(job, &ranges->items[i], 1);
    for (size_t i = 0; i < count; i++) {
        struct range range = ranges->items[i];
        if (trial_same_path(job->trial, range.run, job->seed_run))
            ranges->items[good++] = range;
        else if (range.end - range.start > 1)
            cut(&pieces, range);
    }
    merge(job, ranges->items, good);
    array_free(ranges);
    *ranges = pieces;
}

void colour_input(struct trial *trial, struct bytes input, size_t seed_run, size_t runs,
                  struct rng *rng, byte_array *twin)
{
    AUTO_FREE uint8_t *paint = alloc_zeroed(input.size, 1);
    for (size_t i = 0; i < input.size; i++) {
        paint[i] = recolour(input.data[i], rng);
        if (spacing_keeps(&trial->spacing, input.data[i]) ||
            spacing_keeps(&trial->spacing, paint[i]))
            paint[i] = input.data[i];
    }
    trial_copy(twin, input);

    struct colouring job = {trial, seed_run, trial->results.count + runs, paint, twin};
    range_array ranges = {0};
    cut(&ranges, (struct range){0, input.size});
    while (ranges.count && trial->results.count < job.last_run && !trial_over(trial))
        run_round(&job, &ranges);
    array_free(&ranges);
    array_free(&job.next);
}
