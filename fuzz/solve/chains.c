#include "fuzz/solve/chains.h"

#include <ctype.h>
#include <string.h>

#include "fuzz/solve/direct.h"
#include "fuzz/solve/log.h"

#define COMBINE_LIMIT 64 /* patches in one input */
#define FOLLOW_LIMIT  32 /* chains for one seed */
#define STEP_LIMIT    64 /* comparisons in one chain */
#define LOOK_AHEAD    24 /* records in which a chain must go on */

/* Whether the task's patch may meet its comparison without taking another branch. */
static bool is_silent(struct seed_work *work, const struct task *task)
{
    if (!task->located || !goal_have_varies(&task->goal) || goal_want_varies(&task->goal))
        return false;
    /* Another length changes the counts of a loop, so then the path says nothing. */
    return task->patch.size != task->patch.old_length ||
           trial_same_path(work->trial, task->run, work->seed_run);
}

/* Patches that do not overlap. The last in the input comes first, so that none moves another. */
struct patch_set {
    const struct patch *items[COMBINE_LIMIT];
    size_t count;
};

static bool add_patch(struct patch_set *set, const struct patch *patch)
{
    size_t at = 0;
    while (at < set->count && set->items[at]->offset > patch->offset)
        at++;
    if ((at && patch->offset + patch->old_length > set->items[at - 1]->offset) ||
        (at < set->count && set->items[at]->offset + set->items[at]->old_length > patch->offset))
        return false;
    for (size_t i = set->count++; i > at; i--)
        set->items[i] = set->items[i - 1];
    set->items[at] = patch;
    return true;
}

/* Offer ever longer series of the silent tasks from `first` on, leaving out those that would undo
 * an earlier one. Returns the task after the last that was used. */
static const struct task *combine_from(struct seed_work *work, const struct task *first, bool all)
{
    const struct task *end = work->tasks.items + work->tasks.count, *task = first;
    byte_array *input = &work->trial->candidate;
    struct patch_set set = {0};
    for (; task < end && set.count < (all ? COMBINE_LIMIT : 4); task++) {
        if (!is_silent(work, task) || !add_patch(&set, &task->patch) || set.count == 1)
            continue;
        trial_copy(input, work->sample.input);
        for (size_t i = 0; i < set.count; i++)
            trial_patch(input, set.items[i]);
        trial_offer(work->trial, input);
    }
    return task;
}

void chains_combine(struct seed_work *work)
{
    const struct task *covered = work->tasks.items;
    trial_flush(work->trial);
    array_each (task, &work->tasks) {
        if (!is_silent(work, task) || trial_over(work->trial))
            continue;
        bool all = task >= covered || (task->fresh && !task->goal.record->hit);
        const struct task *end = combine_from(work, task, all);
        covered = all ? end : covered;
    }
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
               !direct_best_patch(&goal, &field, input.size, &patch)) {
        return false;
    }
    *link = (struct link){record->site, record->hit, goal.swapped, patch};
    return true;
}

static bool next_link(struct link *link, struct comparisons log, struct bytes input)
{
    const struct comparison *patched = log_find(log, link->site, link->hit);
    size_t next = link->patch.offset + link->patch.size;
    if (!patched || !is_met(patched, link->patch.size) || next > input.size)
        return false;

    size_t at = (size_t)(patched - log.items);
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
        bool inlined = record->kind != COMPARISON_SWITCH && record->size < COMPARISON_BYTES;
        if (inlined && !record->constant && !is_met(record, record->size) &&
            extend(link, record, input, next))
            return true;
    }
    return false;
}

/* A loop may see that the input's word has ended without comparing anything. Returns whether it
 * ended after this patch, and has one more letter now. */
static bool lengthen(byte_array *input, const struct patch *patch)
{
    size_t next = patch->offset + 1;
    if (patch->size != 1 || !isgraph(patch->data[0]) ||
        (next < input->count && isalnum(input->items[next])))
        return false;
    trial_patch(input, &(struct patch){next, 0, 1, {'q'}});
    return true;
}

static void follow(struct seed_work *work, const struct task *task, byte_array *input)
{
    const struct comparison *record = task->goal.record;
    struct link link = {record->site, record->hit, task->goal.swapped, task->patch};
    /* In the twin, values seldom occur twice. */
    struct bytes start = work->sample.input;
    if (link.patch.size > 1)
        start.data = work->sample.coloured;
    trial_copy(input, start);
    trial_patch(input, &link.patch);

    struct patch word = link.patch;
    for (unsigned step = 0; step < STEP_LIMIT; step++) {
        if (work->trial->right_checksums)
            trial_offer(work->trial, input);
        if (!next_link(&link, trial_log(work->trial, trial_view(input)), trial_view(input))) {
            if (lengthen(input, &link.patch))
                continue;
            break;
        }
        trial_patch(input, &link.patch);
        if (!work->trial->right_checksums)
            trial_offer(work->trial, input);
        if (link.patch.size == 1 && link.patch.data[0] && link.patch.offset > word.offset)
            word.size = link.patch.offset + 1 - word.offset;
    }
    if (task->patch.size == 1 && word.size > 2 && word.offset + word.size <= input->count)
        dictionary_add(work->trial->options->dictionary, TOKEN_COMPARED,
                       (struct bytes){input->items + word.offset, word.size});
}

/* Meet a long comparison of memory part by part. The log shows a part only once those before it
 * agree. */
static void follow_parts(struct seed_work *work, const struct task *task, byte_array *input)
{
    struct comparison record = *task->goal.record;
    trial_copy(input, work->sample.input);
    for (size_t offset = task->field.offset;; offset += COMPARISON_BYTES) {
        struct bytes want = {operand_want(&record, task->goal.swapped), COMPARISON_BYTES};
        struct patch patch = patch_overwrite(input->count, offset, want);
        trial_patch(input, &patch);
        trial_offer_copy(work->trial, trial_view(input));
        struct comparisons log = trial_log(work->trial, trial_view(input));
        const struct comparison *first = log_find(log, record.site, record.hit);
        size_t next = first ? (size_t)(first - log.items) + record.part + 1 : log.count;
        if (next >= log.count || log.items[next].part != record.part + 1)
            return;
        record = log.items[next];
    }
}

void chains_follow(struct seed_work *work)
{
    byte_array input = {0};
    unsigned chains = 0;
    array_each (task, &work->tasks) {
        const struct goal *goal = &task->goal;
        /* Each comparison with an immediate has a branch of its own, so its edges show progress. */
        if (!task->located || goal->record->constant || goal_want_varies(goal) ||
            !(task->fresh || goal_have_varies(goal)))
            continue;
        bool stuck = goal->record->size == COMPARISON_BYTES &&
                     trial_same_path(work->trial, task->run, work->seed_run);
        if (chains++ >= FOLLOW_LIMIT || trial_over(work->trial))
            break;
        if (stuck)
            follow_parts(work, task, &input);
        if (!stuck || goal->record->hit)
            follow(work, task, &input);
    }
    array_free(&input);
}
