#include "fuzz/solve/tries.h"

#include <string.h>
#include <xxhash.h>

#define FREE_TRIES      2   /* of one wanted value at one site, before its chance falls */
#define FREE_VALUES     192 /* different ones at one site, before the chance of all of them falls */
#define NEW_SITE_VALUES 8
#define ROLL_SPAN       8 /* comparisons in a row that share one roll, on average */

static double chance(uint64_t count, double free_count)
{
    double ratio = free_count / (double)MAX(count, 1);
    return ratio * ratio;
}

/* What a chance has to exceed. */
static double roll_for(enum effort effort, struct rng *rng)
{
    if (effort == EFFORT_ALL)
        return 0;
    double roll = rng_unit(rng);
    return effort == EFFORT_REPEAT ? roll * roll * roll : roll;
}

/* How many bytes of the wanted operand tell one value from another. */
static size_t wanted_size(const struct goal *goal)
{
    if (goal->record->kind != COMPARISON_MEMORY)
        return goal->record->size;
    return MIN(MAX(goal_wanted_string(goal).size, 4), goal->record->size);
}

/* No input holds an address. */
static bool compares_pointers(const struct goal *goal)
{
    return goal->record->kind == COMPARISON_INTEGER && field_is_address(goal_have(goal)) &&
           field_is_address(goal_want(goal));
}

static void consider(struct tries *tries, struct goal goal, enum effort effort, double roll,
                     task_array *tasks)
{
    const struct comparison *record = goal.record;
    size_t size = wanted_size(&goal);
    bool met = record->kind != COMPARISON_SWITCH && memcmp(record->left, record->right, size) == 0;
    if (met || compares_pointers(&goal))
        return;

    struct task task = {goal, .site_key = record->site * 2 + goal.swapped};
    bool new_only = effort == EFFORT_NEW_ONLY;
    uint64_t values = table_get(&tries->by_site, task.site_key);
    if (new_only ? values >= NEW_SITE_VALUES : roll >= chance(values, FREE_VALUES))
        return;
    task.key = XXH3_64bits_withSeed(operand_want(record, goal.swapped), size, task.site_key);
    uint64_t times = table_get(&tries->by_value, task.key);
    if (new_only ? times > 0 : roll >= chance(times, FREE_TRIES))
        return;

    task.fresh = times < FREE_TRIES || effort >= EFFORT_REPEAT;
    /* Trying everything must not spoil the chances for when there is no time to. */
    task.counted = effort != EFFORT_ALL || times < FREE_TRIES;
    array_push(tasks, task);
    if (!task.counted)
        return;
    *table_slot(&tries->by_value, task.key) = times + 1;
    /* If old values counted too, the first keywords of a table would shut out the last. */
    if (!times)
        *table_slot(&tries->by_site, task.site_key) = values + 1;
}

void tries_choose(struct tries *tries, const comparison_array *log, enum effort effort,
                  struct rng *rng, task_array *tasks)
{
    double roll = roll_for(effort, rng);
    array_each (record, log) {
        if (tasks->count >= TASK_LIMIT)
            break;
        consider(tries, (struct goal){record, record, false}, effort, roll, tasks);
        if (!record->constant && record->kind != COMPARISON_SWITCH)
            consider(tries, (struct goal){record, record, true}, effort, roll, tasks);
        /* Neighbours may be joined without a branch, and can then be met only together. */
        if (!rng_below(rng, ROLL_SPAN))
            roll = roll_for(effort, rng);
    }
}

void tries_undo(struct tries *tries, const struct task *task)
{
    if (!task->counted)
        return;
    uint64_t *times = table_slot(&tries->by_value, task->key);
    *times -= 1;
    if (!*times)
        *table_slot(&tries->by_site, task->site_key) -= 1;
}

void tries_reward(struct tries *tries, const struct task *task)
{
    *table_slot(&tries->by_value, task->key) /= 2;
    *table_slot(&tries->by_site, task->site_key) /= 2;
}

void tries_free(struct tries *tries)
{
    table_free(&tries->by_value);
    table_free(&tries->by_site);
}
