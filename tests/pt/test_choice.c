/* Which tracer `auto` takes, given what it has measured. */
#include <errno.h>

#include "fuzz/run/tracer_review.h"
#include "tests/support/unit.h"
#include "util/clock.h"

__typeof__(tracing_race) __wrap_tracing_race;

/* A race needs the hardware. */
int __wrap_tracing_race(struct race *race, const struct executor_options *options,
                        const input_list *files, bool checks, struct error *error)
{
    (void)options, (void)files, (void)checks, (void)error;
    *race = (struct race){3, mock_type(uint64_t), 10000, 100, 0};
    return 0;
}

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

static int review_at(struct tracer_review *review, struct corpus *corpus, size_t entries)
{
    corpus->entries.count = entries;
    review->not_before_ns = 0;
    return tracer_review_if_due(review, &(struct error){0});
}

TEST(a_queue_that_has_grown_brings_another_race)
{
    struct output output = {.shelves[SHELF_QUEUE].directory = (char[]){"/dev/null"}};
    struct corpus corpus = {.output = &output};
    struct tracing tracing = {TRACER_PT};
    struct tracer_review review = {
        &tracing, NULL, &corpus, &(struct notes){0}, {TRACER_AUTO, true}};
    assert_int_equal(review_at(&review, &corpus, 100), 0);
    assert_int_equal(review_at(&review, &corpus, 150), 0);
    will_return(__wrap_tracing_race, 12000);
    assert_int_equal(review_at(&review, &corpus, 151), 0);
    will_return(__wrap_tracing_race, 20000);
    assert_int_equal(review_at(&review, &corpus, 300), -ERESTART);
    assert_int_equal(review.plan.choice, TRACER_SOFT);

    tracing.choice = TRACER_SOFT;
    will_return(__wrap_tracing_race, 5000);
    assert_int_equal(review_at(&review, &corpus, 600), -ERESTART);
    assert_int_equal(review.plan.choice, TRACER_AUTO);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pt_is_taken_unless_it_is_clearly_slower),
        cmocka_unit_test(a_close_race_changes_nothing),
        cmocka_unit_test(losses_outweigh_speed),
        cmocka_unit_test(only_losses_that_go_on_end_pt),
        cmocka_unit_test(a_queue_that_has_grown_brings_another_race),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
