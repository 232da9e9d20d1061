#include "fuzz/solve/trial.h"

#include <errno.h>
#include <string.h>

#include "soft/soft.h"
#include "util/clock.h"

#define BATCH_BYTES   (2 * MIB)
#define BATCH_NS      (50 * NS_PER_MS)
#define REPAIR_ROUNDS 12

int trial_open(struct trial *trial, uint64_t chance, struct error *error)
{
    struct executor_options options = trial->options->executor;
    options.chance = chance;
    trial->spacing.is_used = trial->options->has_messages;
    options.tracer = trial->tracer = soft_comparison_tracer(options.program);
    return executor_open(&trial->executor, &options, error);
}

void trial_close(struct trial *trial)
{
    if (trial->executor)
        executor_close(trial->executor);
    if (trial->tracer)
        trial->tracer->destroy(trial->tracer);
    array_free(&trial->checksums);
    table_free(&trial->suspicions);
    array_free(&trial->results);
    array_free(&trial->batch);
    array_free(&trial->candidate);
    spacing_free(&trial->spacing);
    *trial = (struct trial){trial->options, .logged_runs = trial->logged_runs};
}

uint64_t trial_clock(const struct trial *trial)
{
    const struct time_account *account = trial->options->account;
    return account->ns[ACTIVITY_SOLVING] + clock_ns() - account->since;
}

bool trial_over(const struct trial *trial)
{
    return trial->code || trial_clock(trial) > trial->deadline;
}

static struct comparisons run_logged(struct trial *trial, struct bytes input,
                                     struct run_result *result)
{
    if (trial_over(trial))
        return (struct comparisons){0};
    trial->logged_runs++;
    trial->code = executor_run(trial->executor, spacing_frame(&trial->spacing, input), 0, result,
                               NULL, trial->error);
    trial->executor_failed = trial->code && trial->code != -EINTR;
    return trial->code ? (struct comparisons){0} : soft_comparisons(trial->tracer);
}

struct comparisons trial_log(struct trial *trial, struct bytes input)
{
    struct run_result result;
    return run_logged(trial, input, &result);
}

const struct checksum *trial_checksum_at(const struct trial *trial, const struct comparison *record)
{
    array_each (checksum, &trial->checksums)
        if (checksum->site == record->site && !record->part)
            return checksum;
    return NULL;
}

static bool holds(const struct checksum *checksum, const struct comparison *record)
{
    size_t size = record->kind == COMPARISON_MEMORY ? checksum->field.length : record->size;
    return memcmp(record->left, record->right, size) == 0;
}

struct comparisons trial_begin(struct trial *trial, struct bytes seed, uint64_t allowed_ns,
                               struct error *error)
{
    trial->error = error;
    trial->code = 0;
    trial->finds = trial->right_checksums = 0;
    trial->results.count = 0;
    trial->max_size = MAX(trial->options->max_size, spacing_frame(&trial->spacing, seed).size);

    /* Translation may make this run long, and that is not the seed's fault. */
    uint64_t timeout = trial->options->executor.timeout_ns;
    struct run_result result = {0};
    trial->deadline = UINT64_MAX;
    executor_set_timeout(trial->executor, timeout);
    struct comparisons log = run_logged(trial, seed, &result);
    if (result.ns > allowed_ns / 20)
        log = run_logged(trial, seed, &result);
    executor_set_timeout(trial->executor, MIN(timeout, 10 * (result.ns + NS_PER_MS)));
    trial->deadline = trial_clock(trial) + MAX(allowed_ns, 20 * result.ns);
    trial->batch_limit = MIN(BATCH_NS / MAX(result.ns, 1) + 1, EXECUTOR_BATCH_LIMIT);

    for (size_t i = 0; trial->checksums.count && i < log.count; i++) {
        const struct checksum *checksum = trial_checksum_at(trial, &log.items[i]);
        if (checksum && holds(checksum, &log.items[i]))
            trial->right_checksums++;
    }
    return log;
}

void trial_copy(byte_array *array, struct bytes input)
{
    array_reserve(array, input.size + PATCH_LIMIT);
    if (input.size)
        memcpy(array->items, input.data, input.size);
    array->count = input.size;
}

void trial_patch(byte_array *array, const struct patch *patch)
{
    array->count = patch_apply(patch, array->items, array->count);
    array_reserve(array, array->count + PATCH_LIMIT);
}

/* Store the computed checksum of one comparison. Returns whether its place was found. */
static bool store_checksum(const struct checksum *checksum, const struct comparison *record,
                           byte_array *input)
{
    struct sample sample = {trial_view(input), input->items};
    struct goal goal = {record, record, checksum->swapped};
    struct field fields[12];
    size_t count = field_locate(&sample, &goal, checksum->field.offset, fields, COUNT_OF(fields));
    for (const struct field *field = fields; field < fields + count; field++) {
        struct patch patch;
        bool binary = field->encoding <= ENCODING_BIG;
        if (field->encoding != checksum->field.encoding ||
            (binary && field->length != checksum->field.length))
            continue;
        if (field->encoding == ENCODING_BYTES)
            patch = patch_overwrite(
                input->count, field->offset,
                (struct bytes){operand_want(record, checksum->swapped), checksum->field.length});
        else if (!field_patch_integer(field, record->size, goal_want(&goal), &patch))
            continue;
        trial_patch(input, &patch);
        return true;
    }
    return false;
}

static void repair(struct trial *trial, byte_array *input)
{
    /* A target stops at the first bad checksum, and mending an inner one breaks the outer. */
    bool changed = true;
    for (unsigned round = 1; changed && round < MIN(2 * trial->right_checksums, REPAIR_ROUNDS);
         round++) {
        struct comparisons log = trial_log(trial, trial_view(input));
        changed = false;
        for (size_t i = 0; i < log.count; i++) {
            const struct comparison *record = &log.items[i];
            const struct checksum *checksum = trial_checksum_at(trial, record);
            if (checksum && !holds(checksum, record))
                changed |= store_checksum(checksum, record, input);
        }
    }
}

void trial_flush(struct trial *trial)
{
    struct bytes inputs[EXECUTOR_BATCH_LIMIT];
    struct run_result results[EXECUTOR_BATCH_LIMIT];
    size_t count = trial->count, offset = 0;
    for (size_t i = 0; i < count; i++) {
        inputs[i] = (struct bytes){trial->batch.items + offset, trial->queued[i].size};
        offset += inputs[i].size;
    }
    trial->count = trial->batch.count = 0;
    if (!count || trial->code)
        return;

    int finds =
        trial->options->try_inputs(trial->options->context, inputs, count, results, trial->error);
    trial->code = MIN(finds, 0);
    trial->finds += MAX(finds, 0);
    for (size_t i = 0; i < count && !trial->code; i++)
        trial->results.items[trial->queued[i].run] = results[i];
}

size_t trial_offer(struct trial *trial, byte_array *input)
{
    size_t run = trial->results.count;
    array_push(&trial->results, (struct run_result){.outcome = OUTCOME_COUNT});
    if (trial_over(trial))
        return run;
    repair(trial, input);
    struct bytes framed = spacing_frame(&trial->spacing, trial_view(input));
    if (framed.size < trial->options->min_size || framed.size > trial->max_size)
        return run;

    array_reserve(&trial->batch, trial->batch.count + framed.size + 1);
    memcpy(trial->batch.items + trial->batch.count, framed.data, framed.size);
    trial->batch.count += framed.size;
    trial->queued[trial->count++] = (struct queued){run, framed.size};
    if (trial->count >= trial->batch_limit || trial->batch.count >= BATCH_BYTES)
        trial_flush(trial);
    return run;
}

size_t trial_offer_copy(struct trial *trial, struct bytes input)
{
    trial_copy(&trial->candidate, input);
    return trial_offer(trial, &trial->candidate);
}

size_t trial_offer_patched(struct trial *trial, struct bytes input, const struct patch *patch)
{
    trial_copy(&trial->candidate, input);
    trial_patch(&trial->candidate, patch);
    return trial_offer(trial, &trial->candidate);
}

struct run_result trial_result(struct trial *trial, size_t run)
{
    if (trial->count && run >= trial->queued[0].run)
        trial_flush(trial);
    return trial->results.items[run];
}

bool trial_same_path(struct trial *trial, size_t first, size_t second)
{
    struct run_result a = trial_result(trial, first), b = trial_result(trial, second);
    return a.outcome != OUTCOME_COUNT && a.outcome == b.outcome && a.checksum == b.checksum;
}
