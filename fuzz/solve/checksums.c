#include "fuzz/solve/checksums.h"

#include <string.h>

#include "fuzz/solve/log.h"

#define CHECKSUM_LIMIT 16
#define PROBES         8 /* bytes before the field, after it, and anywhere */
#define INFLUENCES     6 /* of those, how many must change a checksum */

/* Whether the path changes when the field gets the wanted value, and not for a near miss. */
static bool needs_exactly(struct seed_work *work, const struct task *task, size_t length)
{
    const struct goal *goal = &task->goal;
    struct bytes input = work->sample.input;
    static const int misses[] = {0, 1, -1};
    size_t runs[COUNT_OF(misses)];
    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        uint64_t miss = (uint64_t)misses[i];
        struct patch patch;
        if (task->field.encoding == ENCODING_BYTES) {
            struct bytes want = {operand_want(goal->record, goal->swapped), length};
            patch = patch_overwrite(input.size, task->field.offset, want);
            patch.data[length - 1] += miss;
        } else if (!field_patch_integer(&task->field, goal->record->size, goal_want(goal) + miss,
                                        &patch)) {
            return false;
        }
        runs[i] = trial_offer_patched(work->trial, input, &patch);
    }
    return trial_same_path(work->trial, runs[1], runs[2]) &&
           !trial_same_path(work->trial, runs[0], runs[1]);
}

/* Whether the wanted operand is computed from the input, and is not merely another part of it. */
static bool wants_computed(const struct seed_work *work, const struct goal *goal)
{
    struct goal reverse = {goal->record, goal->twin, !goal->swapped};
    struct field field;
    return goal_want_varies(goal) && !field_locate(&work->sample, &reverse, 0, &field, 1);
}

/* Whether a change to that byte changes the wanted operand, and leaves the stored one. */
static bool influences(struct seed_work *work, const struct goal *goal, size_t offset)
{
    byte_array *input = &work->trial->candidate;
    trial_copy(input, work->sample.input);
    input->items[offset] ^= 1;
    struct comparisons log = trial_log(work->trial, trial_view(input));
    struct goal probe = {goal->record, log_find(log, goal->record->site, goal->record->hit),
                         goal->swapped};
    return probe.twin && goal_want_varies(&probe) && !goal_have_varies(&probe);
}

/* A checksum depends on many bytes, and a length or an index on few. */
static bool wants_digest(struct seed_work *work, const struct goal *goal, const struct field *field)
{
    const struct sample *sample = &work->sample;
    size_t offsets[3 * PROBES], count = 0, found = 0, size = sample->input.size;
    size_t first = field->offset - MIN(field->offset, PROBES);
    size_t end = MIN(field->offset + MIN(field->length, 8) + PROBES, size);
    for (size_t at = first; at < end; at++)
        if (at < field->offset || at >= field->offset + MIN(field->length, 8))
            offsets[count++] = at;
    for (size_t at = 0; at < size && count < COUNT_OF(offsets); at++) {
        if ((at >= first && at < end) || sample->input.data[at] == sample->coloured[at])
            continue;
        offsets[count++] = at;
        at += size / PROBES;
    }
    for (size_t i = 0; i < count && found < INFLUENCES; i++)
        found += influences(work, goal, offsets[i]);
    return found == INFLUENCES;
}

/* A site that has failed the test takes it less and less often: at each power of two. */
static bool is_due(struct trial *trial, uint64_t site)
{
    uint64_t *times = table_slot(&trial->suspicions, site);
    *times += 1;
    return __builtin_popcountll(*times) == 1;
}

/* The tests that need no further run. */
static bool may_be_checksum(struct seed_work *work, const struct task *task)
{
    const struct field *field = &task->field;
    if (!task->located || task->goal.record->part || field->addend || field->flipped ||
        trial_checksum_at(work->trial, task->goal.record))
        return false;
    if (field->encoding != ENCODING_BYTES &&
        trial_same_path(work->trial, task->run, work->seed_run))
        return false;
    return wants_computed(work, &task->goal);
}

/* How many bytes of the task's field have to be exactly right, or 0 if no length is like that. */
static size_t exact_length(struct seed_work *work, const struct task *task)
{
    static const uint8_t digest_sizes[] = {4, 8, 16, 20, 32};
    if (task->field.encoding != ENCODING_BYTES)
        return needs_exactly(work, task, task->field.length) ? task->field.length : 0;
    for (size_t i = 0; i < COUNT_OF(digest_sizes); i++) {
        size_t length = MIN(digest_sizes[i], task->goal.record->size);
        if (needs_exactly(work, task, length))
            return length;
    }
    return 0;
}

void checksums_find(struct seed_work *work)
{
    struct trial *trial = work->trial;
    array_each (task, &work->tasks) {
        if (trial->checksums.count == CHECKSUM_LIMIT || !may_be_checksum(work, task))
            continue;
        struct checksum checksum = {task->goal.record->site, task->goal.swapped, task->field};
        checksum.field.length = exact_length(work, task);
        if (checksum.field.length && is_due(trial, checksum.site) &&
            wants_digest(work, &task->goal, &checksum.field))
            array_push(&trial->checksums, checksum);
    }
}
