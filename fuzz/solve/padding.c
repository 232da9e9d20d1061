#include "fuzz/solve/padding.h"

#include <string.h>

#define PADDING_BYTES  48
#define PADDING_DIGITS 5  /* at its start, for a target that expects a number */
#define MEMORY_BYTES   16 /* of an operand in memory, in which a change counts */

static bool operands_differ(const struct comparison *a, const struct comparison *b)
{
    size_t size = a->kind == COMPARISON_MEMORY ? MEMORY_BYTES : a->size;
    return memcmp(a->left, b->left, size) != 0 || memcmp(a->right, b->right, size) != 0;
}

static bool any_operand_differs(const comparison_array *before, const comparison_array *after)
{
    struct table index = log_index(after);
    bool differs = false;
    for (size_t i = 0; i < before->count && !differs; i++) {
        const struct comparison *other = log_counterpart(&index, &before->items[i]);
        differs = other && operands_differ(&before->items[i], other);
    }
    table_free(&index);
    return differs;
}

bool padding_try(struct padding *padding, struct trial *trial, struct bytes start,
                 const comparison_array *seed_log, struct rng *rng)
{
    trial_copy(&padding->input, start);
    for (size_t i = 0; i < PADDING_BYTES && padding->input.count < trial->max_size; i++) {
        uint8_t byte = (uint8_t)rng_next(rng);
        array_push(&padding->input, i < PADDING_DIGITS ? '1' + byte % 9 : byte | 0x80);
    }
    log_copy(&padding->log, trial_log(trial, trial_view(&padding->input)));
    return any_operand_differs(seed_log, &padding->log);
}

bool padding_keeps_path(struct padding *padding, struct trial *trial, struct bytes seed)
{
    size_t seed_run = trial_offer_copy(trial, seed);
    size_t padded_run = trial_offer_copy(trial, trial_view(&padding->input));
    return trial_same_path(trial, seed_run, padded_run);
}

void padding_free(struct padding *padding)
{
    array_free(&padding->input);
    array_free(&padding->log);
}
