#include "fuzz/run/race.h"

#include <stdio.h>

#include "util/alloc.h"
#include "util/clock.h"
#include "util/file.h"

#define INPUTS          16
#define ROUNDS          3
#define ROUND_NS        (15 * NS_PER_MS)
#define PATIENCE_NS     (500 * NS_PER_MS) /* for adding inputs, and again for adding rounds */
#define CLEARLY_SLOWER  1.25
#define BEARABLE_LOSSES 0.05

/* Fill the batch with up to `size` runs, the first of which is number `first`. */
static void fill(struct executor *executor, const struct bytes *inputs, size_t count, size_t first,
                 size_t size)
{
    struct bytes batch[EXECUTOR_BATCH_LIMIT];
    size = MIN(size, COUNT_OF(batch));
    for (size_t i = 0; i < size; i++)
        batch[i] = inputs[(first + i) % count];
    executor_batch_fill(executor, batch, size);
}

int race_pace(struct executor *executor, const struct bytes *inputs, size_t count, uint64_t ns,
              uint64_t *run_ns, struct error *error)
{
    struct run_result results[EXECUTOR_BATCH_LIMIT];
    uint64_t start = clock_ns();
    /* Each input runs equally often. */
    for (size_t runs = 0, goal = count;; goal *= 2) {
        while (runs < goal) {
            fill(executor, inputs, count, runs, goal - runs);
            int done = executor_batch_run(executor, results, error);
            if (done < 0)
                return done;
            runs += (size_t)done;
        }
        uint64_t taken = clock_ns() - start;
        *run_ns = MAX(taken / MAX(runs, 1), 1);
        if (taken >= ns)
            return 0;
    }
}

/* From all over the list. The caller frees them. */
static size_t pick_inputs(struct bytes *inputs, const input_list *files, struct bytes sample)
{
    size_t count = 0;
    size_t wanted = MIN(files->count, INPUTS);
    for (size_t i = 0; i < wanted; i++) {
        const char *path = files->items[i * files->count / wanted].path;
        char *data;
        size_t size;
        if (file_read(path, INPUT_LIMIT, &data, &size, &(struct error){0}) == 0)
            inputs[count++] = (struct bytes){(uint8_t *)data, size};
    }
    if (!count)
        inputs[count++] = (struct bytes){alloc_copy(sample.data, sample.size), sample.size};
    return count;
}

/* Each keeps its best time, since a busy machine only adds to it. */
static int run_round(struct race *race, struct executor *pt, struct executor *soft,
                     const struct bytes *inputs, struct error *error)
{
    uint64_t pt_ns, soft_ns;
    int status = race_pace(pt, inputs, race->inputs, ROUND_NS, &pt_ns, error);
    if (status || (status = race_pace(soft, inputs, race->inputs, ROUND_NS, &soft_ns, error)))
        return status;
    race->pt_ns = MIN(race->pt_ns, pt_ns);
    race->soft_ns = MIN(race->soft_ns, soft_ns);
    return 0;
}

/* A first run pays for translating or decoding its code, which a campaign does only once. */
static int warm_up(struct executor *pt, struct executor *soft, struct bytes input,
                   struct error *error)
{
    struct run_result result;
    return executor_run(pt, input, 0, &result, NULL, error)
               ?: executor_run(soft, input, 0, &result, NULL, error);
}

int race_run(struct race *race, struct executor *pt, struct executor *soft, const input_list *files,
             struct bytes sample, struct error *error)
{
    struct bytes inputs[INPUTS];
    size_t count = pick_inputs(inputs, files, sample);
    *race = (struct race){.pt_ns = UINT64_MAX, .soft_ns = UINT64_MAX};
    int status;
    uint64_t deadline = clock_ns() + PATIENCE_NS;
    do
        status = warm_up(pt, soft, inputs[race->inputs++], error);
    while (!status && race->inputs < count && clock_ns() < deadline);

    deadline = clock_ns() + PATIENCE_NS;
    for (int round = 0; !status && round < ROUNDS && (!round || clock_ns() < deadline); round++)
        status = run_round(race, pt, soft, inputs, error);
    for (size_t i = 0; i < count; i++)
        free((void *)inputs[i].data);
    return status;
}

bool race_loses_too_much(uint64_t runs, uint64_t lossy)
{
    return (double)lossy > BEARABLE_LOSSES * (double)runs;
}

struct race_verdict race_judge(const struct race *race, bool soft_in_use)
{
    struct race_verdict verdict = {0};
    if (race_loses_too_much(race->pt_runs, race->pt_lossy)) {
        snprintf(verdict.reason, sizeof verdict.reason,
                 "Intel PT could not follow %lu of %lu trial runs", race->pt_lossy, race->pt_runs);
        return verdict;
    }
    verdict.takes_pt =
        (double)race->pt_ns <= (double)race->soft_ns * (soft_in_use ? 1 : CLEARLY_SLOWER);
    snprintf(verdict.reason, sizeof verdict.reason,
             "a run takes %.1f us under Intel PT and %.1f us translated, on %zu input%s",
             (double)race->pt_ns / 1000, (double)race->soft_ns / 1000, race->inputs,
             race->inputs == 1 ? "" : "s");
    return verdict;
}
