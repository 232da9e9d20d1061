/* puzzle_chains.c: comparisons that one change does not get past. */
#include <string.h>

#include "fuzz/puzzle.h"

#define COMBINE_LIMIT 64 /* patches in one input */
#define FOLLOW_LIMIT  32 /* chains for one seed */
#define STEP_LIMIT    64 /* comparisons in one chain */
#define LOOK_AHEAD    24 /* records in which a chain must go on */
#define SEAL_LIMIT    16

static bool is_silent(struct puzzle *puzzle, const struct task *task)
{
    return task->located && task->patch.size == task->patch.old_length &&
           goal_have_varies(&task->goal) && !goal_want_varies(&task->goal) &&
           trial_same_path(puzzle->trial, task->ticket, puzzle->original);
}

/* Offer ever longer runs of the silent tasks from `first` on, leaving out those that would undo
 * an earlier one. Returns the task after the last that was used. */
static const struct task *combine_from(struct puzzle *puzzle, const struct task *first,
                                       byte_array *input, bool all)
{
    const struct task *end = puzzle->tasks.items + puzzle->tasks.count, *task = first;
    const uint8_t *seed = puzzle->sample.input.data;
    trial_copy(input, puzzle->sample.input);
    size_t count = 0;
    for (; task < end && count < (all ? COMBINE_LIMIT : 4); task++) {
        const struct patch *patch = &task->patch;
        if (!is_silent(puzzle, task) ||
            memcmp(input->items + patch->offset, seed + patch->offset, patch->size) != 0)
            continue;
        trial_patch(input, patch);
        if (count++) {
            trial_copy(&puzzle->trial->candidate, trial_view(input));
            trial_offer(puzzle->trial, &puzzle->trial->candidate);
        }
    }
    return task;
}

void puzzle_combine(struct puzzle *puzzle)
{
    byte_array input = {0};
    const struct task *covered = puzzle->tasks.items;
    trial_flush(puzzle->trial);
    array_each (task, &puzzle->tasks) {
        if (!is_silent(puzzle, task) || trial_over(puzzle->trial))
            continue;
        bool all = task >= covered || (task->fresh && !task->goal.record->hit);
        const struct task *end = combine_from(puzzle, task, &input, all);
        covered = all ? end : covered;
    }
    array_free(&input);
}

/* The last link of a chain: a comparison that has been patched. */
struct link {
    uint64_t site;
    uint16_t hit;
    bool swapped;
    struct patch patch;
};

static bool is_met(const struct comparison *record, size_t length)
{
    size_t size = record->kind == COMPARISON_MEMORY ? MIN(length, record->size) : record->size;
    return memcmp(record->left, record->right, size) == 0;
}

/* Make `link` the patch for one comparison that comes after it. In the same loop that may be
 * anywhere; other code must read the bytes that come next. */
static bool extend(struct link *link, const struct comparison *record, struct bytes input,
                   size_t next)
{
    bool looped = record->site == link->site;
    struct sample sample = {input, input.data};
    struct goal goal = {record, record, looped && link->swapped};
    struct field field;
    struct patch patch;
    bool found = field_locate(&sample, &goal, next, &field, 1);
    if (looped && record->kind == COMPARISON_INTEGER && link->patch.size == 1 &&
        (!found || (field.offset != next && !goal_have(&goal)))) {
        /* A string has ended, and needs one more character. */
        patch = (struct patch){next, 0, 1, {(uint8_t)goal_want(&goal)}};
    } else if (!found || (!looped && field.offset != next) ||
               !puzzle_best_patch(&goal, &field, input.size, &patch)) {
        return false;
    }
    *link = (struct link){record->site, record->hit, goal.swapped, patch};
    return true;
}

static bool next_link(struct link *link, struct comparisons log, struct bytes input)
{
    size_t at = 0, next = link->patch.offset + link->patch.size;
    while (at < log.count && (log.items[at].site != link->site || log.items[at].hit != link->hit))
        at++;
    if (at == log.count || !is_met(&log.items[at], link->patch.size) || next > input.size)
        return false;

    for (size_t i = at + 1, from = at; i < MIN(log.count, from + LOOK_AHEAD); i++) {
        if (log.items[i].site != link->site)
            continue;
        if (!is_met(&log.items[i], link->patch.size))
            return extend(link, &log.items[i], input, next);
        next = MIN(next + link->patch.size, input.size);
        from = i;
    }
    for (size_t i = at + 1; i < MIN(log.count, at + LOOK_AHEAD); i++) {
        const struct comparison *record = &log.items[i];
        if (record->kind == COMPARISON_INTEGER && !record->constant && !is_met(record, 0) &&
            extend(link, record, input, next))
            return true;
    }
    return false;
}

static void follow(struct puzzle *puzzle, const struct task *task, byte_array *input)
{
    const struct comparison *record = task->goal.record;
    struct link link = {record->site, record->hit, task->goal.swapped, task->patch};
    /* In the twin, values seldom occur twice. */
    struct bytes start = puzzle->sample.input;
    if (link.patch.size > 1)
        start.data = puzzle->sample.coloured;
    trial_copy(input, start);
    trial_patch(input, &link.patch);

    struct patch word = link.patch;
    for (unsigned step = 0; step < STEP_LIMIT; step++) {
        if (puzzle->trial->sealed)
            trial_offer(puzzle->trial, input);
        if (!next_link(&link, trial_log(puzzle->trial, trial_view(input)), trial_view(input)))
            break;
        trial_patch(input, &link.patch);
        if (!puzzle->trial->sealed)
            trial_offer(puzzle->trial, input);
        if (link.patch.size == 1 && link.patch.data[0] && link.patch.offset > word.offset)
            word.size = link.patch.offset + 1 - word.offset;
    }
    if (task->patch.size == 1 && word.size > 2 && word.offset + word.size <= input->count)
        dictionary_add(puzzle->trial->options->dictionary, TOKEN_COMPARED,
                       (struct bytes){input->items + word.offset, word.size});
}

void puzzle_follow(struct puzzle *puzzle)
{
    byte_array input = {0};
    unsigned chains = 0;
    array_each (task, &puzzle->tasks) {
        const struct goal *goal = &task->goal;
        /* Each comparison with an immediate has a branch of its own, so its edges show progress. */
        if (!task->located || goal->record->constant || goal_want_varies(goal) ||
            !(task->fresh || goal_have_varies(goal)))
            continue;
        if (goal->record->kind == COMPARISON_MEMORY &&
            trial_same_path(puzzle->trial, task->ticket, puzzle->original) && !goal->record->hit)
            continue;
        if (chains++ < FOLLOW_LIMIT && !trial_over(puzzle->trial))
            follow(puzzle, task, &input);
    }
    array_free(&input);
}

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

void puzzle_find_seals(struct puzzle *puzzle)
{
    static const uint8_t digest_sizes[] = {4, 8, 16, 20, 32};
    struct trial *trial = puzzle->trial;
    array_each (task, &puzzle->tasks) {
        const struct goal *goal = &task->goal;
        struct seal seal = {goal->record->site, goal->swapped, task->field};
        bool memory = seal.field.encoding == ENCODING_BYTES;
        if (!task->located || seal.field.addend || seal.field.flipped ||
            trial->seals.count == SEAL_LIMIT || trial_seal_of(trial, goal->record) ||
            (!memory && trial_same_path(trial, task->ticket, puzzle->original)) ||
            !wants_computed(puzzle, goal))
            continue;
        for (size_t i = 0; i < (memory ? COUNT_OF(digest_sizes) : 1); i++) {
            seal.field.length =
                memory ? MIN(digest_sizes[i], goal->record->size) : seal.field.length;
            if (needs_exactly(puzzle, task, seal.field.length)) {
                array_push(&trial->seals, seal);
                break;
            }
        }
    }
}
