/* Which tracer `auto` takes, given what it has measured. */
#include "fuzz/run/tracer_review.h"
#include "tests/support/unit.h"
#include "util/clock.h"

static struct race_verdict judge(uint64_t pt_ns, uint64_t lossy, bool soft_in_use)
{
    return race_judge(&(struct race){3, pt_ns, 10000, 100, lossy}, soft_in_use);
}

TEST(pt_is_taken_unless_it_is_clearly_slower)
{
    assert_true(judge(12000, 0, false).takes_pt);
    assert_false(judge(13000, 0, false).takes_pt);
    assert_string_equal(judge(34000, 0, false).reason,
                        "a run takes 34.0 us under Intel PT and 10.0 us translated, on 3 inputs");
}

TEST(a_close_race_changes_nothing)
{
    assert_false(judge(12000, 0, true).takes_pt);
    assert_true(judge(9000, 0, true).takes_pt);
}

TEST(losses_outweigh_speed)
{
    assert_true(judge(1000, 5, false).takes_pt);
    assert_false(judge(1000, 6, false).takes_pt);
    assert_string_equal(judge(1000, 6, false).reason,
                        "Intel PT could not follow 6 of 100 trial runs");
}

TEST(only_losses_that_go_on_end_pt)
{
    static const uint64_t losses[] = {900, 900, 900, 900, 0, 60, 60, 60, 60, 60};
    struct loss_watch watch = {0};
    uint64_t lossy = 0;
    for (uint64_t second = 1; second <= COUNT_OF(losses); second++) {
        lossy += losses[second - 1];
        assert_int_equal(loss_watch_update(&watch, second * NS_PER_SECOND, second * 1000, lossy),
                         second == COUNT_OF(losses));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pt_is_taken_unless_it_is_clearly_slower),
        cmocka_unit_test(a_close_race_changes_nothing),
        cmocka_unit_test(losses_outweigh_speed),
        cmocka_unit_test(only_losses_that_go_on_end_pt),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
