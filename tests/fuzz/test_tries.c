#include <stdio.h>

#include "fuzz/solve/tries.h"
#include "tests/support/unit.h"

/* How many tasks a seed gets for the passes from `first` on, in a search through `count` keywords.
 */
static size_t search(struct tries *tries, struct rng *rng, enum effort effort, uint16_t first,
                     uint16_t count)
{
    comparison_array log = {0};
    for (uint16_t hit = 0; hit < count; hit++) {
        struct comparison record = {1, hit, COMPARISON_MEMORY, COMPARISON_BYTES, .constant = true};
        snprintf((char *)record.right, sizeof record.right, "keyword%u", hit);
        array_push(&log, record);
    }
    task_array tasks = {0};
    tries_choose(tries, &log, effort, rng, &tasks);
    size_t chosen = 0;
    array_each (task, &tasks)
        chosen += task->goal.record->hit >= first;
    array_free(&tasks);
    array_free(&log);
    return chosen;
}

TEST(early_keywords_do_not_shut_out_late_ones)
{
    struct tries tries = {0};
    struct rng rng = {1};
    for (int seed = 0; seed < 200; seed++)
        search(&tries, &rng, EFFORT_USUAL, 0, 64);
    assert_int_equal(search(&tries, &rng, EFFORT_USUAL, 64, 120), 120 - 64);
    tries_free(&tries);
}

TEST(what_was_tried_in_vain_is_left_out_unless_there_is_time)
{
    struct tries tries = {0};
    struct rng rng = {1};
    size_t chosen = 0;
    for (int seed = 0; seed < 200; seed++)
        chosen += search(&tries, &rng, EFFORT_USUAL, 0, 64);
    assert_in_range(chosen, 2 * 64, 20 * 64);
    assert_int_equal(search(&tries, &rng, EFFORT_NEW_ONLY, 0, 64), 0);
    assert_int_equal(search(&tries, &rng, EFFORT_ALL, 0, 64), 64);
    tries_free(&tries);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(early_keywords_do_not_shut_out_late_ones),
        cmocka_unit_test(what_was_tried_in_vain_is_left_out_unless_there_is_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
