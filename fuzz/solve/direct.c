#include "fuzz/solve/direct.h"

#include <ctype.h>
#include <xxhash.h>

#include "fuzz/mutate/integer.h"

#define FIELD_LIMIT  8
#define LINE_LIMIT   8
#define CASE_LIMIT   256
#define GROWTH_LIMIT (64 * KIB)
#define LENGTH_SLACK 64 /* a length may leave out a header of this size */

static size_t offer(struct seed_work *work, const struct patch *patch)
{
    uint64_t hash = XXH3_64bits(patch, offsetof(struct patch, data) + patch->size);
    const uint64_t *known = table_find(&work->tried, hash);
    if (known)
        return *known;
    size_t run = trial_offer_patched(work->trial, work->sample.input, patch);
    *table_slot(&work->tried, hash) = run;
    return run;
}

static void offer_integer(struct seed_work *work, const struct goal *goal,
                          const struct field *field, uint64_t value)
{
    struct patch patch;
    if (value != goal_have(goal) && field_patch_integer(field, goal->record->size, value, &patch))
        offer(work, &patch);
}

static void try_integer(struct seed_work *work, const struct task *task, const struct field *field,
                        bool likely)
{
    const struct goal *goal = &task->goal;
    uint64_t want = goal_want(goal);
    offer_integer(work, goal, field, want);
    if (!likely)
        return;
    /* The comparison may be one of order. */
    offer_integer(work, goal, field, want + 1);
    offer_integer(work, goal, field, want - 1);
    for (uint64_t value = 0; goal->record->kind == COMPARISON_SWITCH && value < want; value++) {
        if (value == CASE_LIMIT)
            break;
        offer_integer(work, goal, field, value);
    }

    /* A number that is text may be unsigned, or need capitals. */
    struct patch patch = {field->offset, field->length};
    if (field->encoding == ENCODING_DECIMAL) {
        patch.size = integer_format(patch.data, want, 10, 1);
        offer(work, &patch);
    } else if (field->encoding == ENCODING_HEX) {
        patch.size = integer_format(patch.data, want, 16, field->length);
        for (size_t i = 0; i < patch.size; i++)
            patch.data[i] = (uint8_t)toupper(patch.data[i]);
        offer(work, &patch);
    }
}

/* The length of the word or string that an operand starts with in the input. */
static size_t word_length(const struct goal *goal, const struct field *field)
{
    const uint8_t *have = operand_have(goal->record, goal->swapped);
    size_t length = strnlen((const char *)have, goal->record->size);
    if (length <= field->length && length < goal->record->size)
        return length;
    for (length = 0; length < field->length && isalnum(have[length]);)
        length++;
    return length;
}

bool direct_best_patch(const struct goal *goal, const struct field *field, size_t input_size,
                       struct patch *patch)
{
    if (field->encoding != ENCODING_BYTES)
        return field_patch_integer(field, goal->record->size, goal_want(goal), patch);
    struct bytes want = goal_wanted_string(goal);
    /* A vector comparison says how long it is; bytes that start with a NUL are no string. */
    if (want.size < 2 || goal->record->size < COMPARISON_BYTES)
        want.size = goal->record->size;
    *patch = patch_overwrite(input_size, field->offset, want);
    return true;
}

/* Nothing says how many bytes a call compares, or whether it stops at a NUL. */
static void try_bytes(struct seed_work *work, const struct task *task, const struct field *field,
                      bool likely)
{
    const struct goal *goal = &task->goal;
    struct bytes want = goal_wanted_string(goal);
    size_t size = work->sample.input.size;
    struct patch patch = patch_overwrite(size, field->offset, want);
    offer(work, &patch);
    patch.old_length = word_length(goal, field);
    offer(work, &patch);
    if (!likely)
        return;
    patch.old_length = 0;
    offer(work, &patch);
    if (want.size == 1) { /* a delimiter, as for strcspn() */
        patch.offset = MIN(field->offset + word_length(goal, field), size);
        offer(work, &patch);
    }

    const size_t lengths[] = {want.size + 1, 4, 8, 16, 20, COMPARISON_BYTES};
    bool binary = !isprint(want.data[0]) || goal_want_varies(goal) || task->fresh;
    for (size_t i = 0; i < (binary ? COUNT_OF(lengths) : 1); i++) {
        want.size = MIN(lengths[i], goal->record->size);
        patch = patch_overwrite(size, field->offset, want);
        offer(work, &patch);
    }
}

/* Offer the input with copies of `token` over each run of bytes that colouring could change, and
 * after its end, in each phase: one of them starts wherever the target looks. */
static void offer_tiled(struct seed_work *work, struct bytes token, uint8_t separator)
{
    const struct sample *sample = &work->sample;
    byte_array *candidate = &work->trial->candidate;
    size_t size = sample->input.size, period = token.size + 1;
    for (size_t phase = 0; phase < period; phase++) {
        trial_copy(candidate, sample->input);
        candidate->count += period;
        for (size_t i = 0, next = phase; i < candidate->count; i++) {
            if (i < size && sample->input.data[i] == sample->coloured[i]) {
                next = phase;
                continue;
            }
            candidate->items[i] = next < token.size ? token.data[next] : separator;
            next = (next + 1) % period;
        }
        array_reserve(candidate, candidate->count + PATCH_LIMIT);
        trial_offer(work->trial, candidate);
    }
}

/* The operand may be the length of the input or its last message, or what is left of it. */
static void try_length(struct seed_work *work, const struct goal *goal)
{
    struct bytes input = work->sample.input;
    uint64_t have = goal_have(goal), want = goal_want(goal);
    size_t length = spacing_last_size(&work->trial->spacing, input);
    if (!have || length - have > LENGTH_SLACK || want <= have || want - have > GROWTH_LIMIT)
        return;
    byte_array *candidate = &work->trial->candidate;
    for (size_t size = input.size + want - have; size <= input.size + want - have + 1; size++) {
        trial_copy(candidate, input);
        array_reserve(candidate, size + PATCH_LIMIT);
        while (candidate->count < size)
            candidate->items[candidate->count++] = (uint8_t)rng_next(work->rng);
        trial_offer(work->trial, candidate);
    }
}

static bool is_keyword(struct bytes text)
{
    for (size_t i = 0; i < text.size; i++)
        if (!isprint(text.data[i]))
            return false;
    return text.size >= 2 || (text.size && ispunct(text.data[0]));
}

/* A command in one of the last lines may lack `word` as its argument. */
static void try_argument(struct seed_work *work, struct bytes word)
{
    struct bytes input = work->sample.input;
    size_t end = SIZE_MAX;
    for (int i = 0;
         i < LINE_LIMIT && (end = spacing_line_before(&work->trial->spacing, input, end)); i++) {
        struct patch patch = {end, 0, 1 + word.size, " "};
        memcpy(patch.data + 1, word.data, word.size);
        offer(work, &patch);
        dictionary_add(work->trial->options->dictionary, TOKEN_COMPARED, word);
    }
}

/* The input has nothing yet where the target looks: it is too short, or has no number there. */
static void try_absent(struct seed_work *work, const struct goal *goal)
{
    if (goal->record->kind == COMPARISON_MEMORY) {
        struct bytes want = goal_wanted_string(goal);
        if (!operand_have(goal->record, goal->swapped)[0] && is_keyword(want)) {
            size_t end = work->sample.input.size;
            struct patch patch = patch_overwrite(end, end, want);
            offer(work, &patch);
            try_argument(work, want);
        }
        return;
    }
    size_t size = goal->record->size;
    if (size >= 4)
        try_length(work, goal);
    uint64_t want = integer_sign_extend(goal_want(goal), size);
    bool small = (int64_t)want >= -UINT8_MAX && (int64_t)want <= UINT8_MAX;
    if (goal_have(goal) || field_is_address(want) || small)
        return;
    uint8_t text[INTEGER_TEXT_LIMIT];
    offer_tiled(work, (struct bytes){text, integer_format(text, want, 10, 1)}, ' ');
    offer_tiled(work, (struct bytes){text, integer_format(text, goal_want(goal), 16, 1)}, ' ');
}

void direct_try(struct seed_work *work, struct task *task, size_t *hint)
{
    const struct goal *goal = &task->goal;
    const struct sample *sample = &work->sample;
    bool memory = goal->record->kind == COMPARISON_MEMORY, certain = goal_have_varies(goal);
    struct field fields[FIELD_LIMIT];
    size_t limit = certain || task->fresh ? FIELD_LIMIT : 3;
    size_t count = field_locate(sample, goal, *hint, fields, limit);
    if (!count && certain && !memory)
        count = field_locate_shifted(sample, goal, fields, 4);

    task->first_run = work->trial->results.count;
    if (count && direct_best_patch(goal, fields, sample->input.size, &task->patch)) {
        task->located = true;
        task->field = fields[0];
        task->run = offer(work, &task->patch);
        *hint = fields[0].offset + (memory ? 0 : fields[0].length);
    }
    for (size_t i = 0; i < count; i++) {
        bool likely = i < (task->fresh ? 3 : 1);
        if (memory)
            try_bytes(work, task, &fields[i], likely);
        else
            try_integer(work, task, &fields[i], likely);
    }
    if (task->fresh && !certain && !goal_want_varies(goal))
        try_absent(work, goal);
    task->end_run = work->trial->results.count;

    if (memory && count && !goal_want_varies(goal) && is_keyword(goal_wanted_string(goal)))
        dictionary_add(work->trial->options->dictionary, TOKEN_COMPARED, goal_wanted_string(goal));
}
