#include <string.h>

#include "fuzz/crash/shrink.h"
#include "tests/support/unit.h"
#include "util/rng.h"

static bool holds_in_order(struct bytes input, const char *letters)
{
    for (size_t i = 0; i < input.size && *letters; i++)
        letters += input.data[i] == (uint8_t)*letters;
    return !*letters;
}

static void test_only_what_matters_is_left(void **state)
{
    (void)state;
    struct rng rng = {1};
    for (int round = 0; round < 100; round++) {
        uint8_t data[5000];
        size_t size = 3 + rng_below(&rng, sizeof data - 3), least = rng_below(&rng, 8);
        for (size_t i = 0; i < size; i++)
            data[i] = (uint8_t)('a' + rng_below(&rng, 26));
        for (size_t i = 0; i < 3; i++)
            data[size / 3 * i + rng_below(&rng, size / 3)] = (uint8_t) "BUG"[i];

        struct shrink shrink;
        shrink_start(&shrink, (struct bytes){data, size});
        for (struct bytes trial; shrink_next(&shrink, &trial);)
            if (holds_in_order(trial, "BUG") && trial.size >= least)
                shrink_accept(&shrink);
        assert_true(holds_in_order(shrink_best(&shrink), "BUG"));
        assert_int_equal(shrink.size, MIN(size, MAX(least, 3)));
        for (size_t i = 0; i < shrink.size; i++)
            assert_non_null(strchr("BUG0", shrink.data[i]));
        shrink_free(&shrink);
    }
}

static void test_a_part_of_any_length_goes(void **state)
{
    (void)state;
    const struct bytes whole = {(const uint8_t *)"<ab1234567cd>", 13};
    struct shrink shrink;
    shrink_start(&shrink, whole);
    for (struct bytes trial; shrink_next(&shrink, &trial);)
        if (trial.size == 6 && memcmp(trial.data, "<abcd>", 6) == 0)
            shrink_accept(&shrink);
    assert_int_equal(shrink.size, 6);
    shrink_free(&shrink);
}

static void test_it_ends_whatever_the_answers(void **state)
{
    (void)state;
    static const uint8_t data[100000];
    const size_t sizes[] = {0, 1, 2, sizeof data};
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        struct shrink shrink;
        size_t trials = 0;
        shrink_start(&shrink, (struct bytes){data, sizes[i / 2]});
        for (struct bytes trial; shrink_next(&shrink, &trial); trials++)
            if (i % 2)
                shrink_accept(&shrink);
        assert_int_equal(shrink.size, i % 2 ? 0 : sizes[i / 2]);
        assert_in_range(trials, 0, 10000);
        shrink_free(&shrink);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_what_matters_is_left),
        cmocka_unit_test(test_a_part_of_any_length_goes),
        cmocka_unit_test(test_it_ends_whatever_the_answers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
