/* checksums.c: tells checksums from other comparisons. A false one is costly, since every input
 * that the solver tries then needs a logged run. */
#include <string.h>

#include "fuzz/solve/puzzle.h"

#define SEAL_LIMIT 16
#define PROBES     8 /* bytes before the field, after it, and anywhere */
#define INFLUENCES 6 /* of those, how many must change a checksum */

/* Whether the path changes when the field gets the wanted value, and not for a near miss. */
static bool needs_exactly(struct puzzle *puzzle, const struct task *task, size_t length)
{
    const struct goal *goal = &task->goal;
    struct bytes input = puzzle->sample.input;
    size_t tickets[3];
    for (size_t i = 0; i < COUNT_OF(tickets); i++) {
        uint64_t miss = i == 2 ? UINT64_MAX : i;
        struct patch patch;
        if (task->field.encoding == ENCODING_BYTES) {
            struct bytes want = {operand_want(goal->record, goal->swapped), length};
            patch = patch_overwrite(input.size, task->field.offset, want);
            patch.data[length - 1] += miss;
        } else if (!field_patch_integer(&task->field, goal->record->size, goal_want(goal) + miss,
                                        &patch)) {
            return false;
        }
        tickets[i] = trial_offer_patched(puzzle->trial, input, &patch);
    }
    return trial_same_path(puzzle->trial, tickets[1], tickets[2]) &&
           !trial_same_path(puzzle->trial, tickets[0], tickets[1]);
}

/* Whether the wanted operand is computed from the input, and is not merely another part of it. */
static bool wants_computed(const struct puzzle *puzzle, const struct goal *goal)
{
    struct goal reverse = {goal->record, goal->twin, !goal->swapped};
    struct field field;
    return goal_want_varies(goal) && !field_locate(&puzzle->sample, &reverse, 0, &field, 1);
}

/* Whether a change to that byte changes the wanted operand, and leaves the stored one. */
static bool influences(struct puzzle *puzzle, const struct goal *goal, size_t offset)
{
    byte_array *input = &puzzle->trial->candidate;
    trial_copy(input, puzzle->sample.input);
    input->items[offset] ^= 1;
    struct comparisons log = trial_log(puzzle->trial, trial_view(input));
    struct goal probe = {goal->record, log_find(log, goal->record->site, goal->record->hit),
                         goal->swapped};
    return probe.twin && goal_want_varies(&probe) && !goal_have_varies(&probe);
}

/* A checksum depends on many bytes, and a length or an index on few. */
static bool wants_digest(struct puzzle *puzzle, const struct goal *goal, const struct field *field)
{
    const struct sample *sample = &puzzle->sample;
    size_t offsets[3 * PROBES], count = 0, found = 0, size = sample->input.size;
    size_t first = field->offset - MIN(field->offset, PROBES);
    size_t end = MIN(field->offset + MIN(field->length, 8) + PROBES, size);
    for (size_t at = first; at < end; at++)
        if (at - field->offset >= MIN(field->length, 8))
            offsets[count++] = at;
    for (size_t at = 0; at < size && count < COUNT_OF(offsets); at++) {
        if ((at >= first && at < end) || sample->input.data[at] == sample->coloured[at])
            continue;
        offsets[count++] = at;
        at += size / PROBES;
    }
    for (size_t i = 0; i < count && found < INFLUENCES; i++)
        found += influences(puzzle, goal, offsets[i]);
    return found == INFLUENCES;
}

/* A site that has failed the test takes it less and less often. */
static bool is_due(struct trial *trial, uint64_t site)
{
    uint64_t times = ++*table_slot(&trial->suspects, site);
    return !(times & (times - 1));
}

void puzzle_find_seals(struct puzzle *puzzle)
{
    static const uint8_t digest_sizes[] = {4, 8, 16, 20, 32};
    struct trial *trial = puzzle->trial;
    array_each (task, &puzzle->tasks) {
        const struct goal *goal = &task->goal;
        struct seal seal = {goal->record->site, goal->swapped, task->field};
        bool memory = seal.field.encoding == ENCODING_BYTES;
        if (!task->located || goal->record->part || seal.field.addend || seal.field.flipped ||
            trial->seals.count == SEAL_LIMIT || trial_seal_of(trial, goal->record) ||
            (!memory && trial_same_path(trial, task->ticket, puzzle->original)) ||
            !wants_computed(puzzle, goal))
            continue;
        for (size_t i = 0; i < (memory ? COUNT_OF(digest_sizes) : 1); i++) {
            seal.field.length =
                memory ? MIN(digest_sizes[i], goal->record->size) : seal.field.length;
            if (!needs_exactly(puzzle, task, seal.field.length))
                continue;
            if (is_due(trial, seal.site) && wants_digest(puzzle, goal, &seal.field))
                array_push(&trial->seals, seal);
            break;
        }
    }
}
