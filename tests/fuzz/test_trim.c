#include <string.h>

#include "fuzz/mutate/trim.h"
#include "tests/support/unit.h"
#include "util/rng.h"

#define SIZE_LIMIT 3000

/* The path is the same as long as the input has its first byte and the word. */
static int has_word(void *context, const struct bytes *inputs, size_t count, struct error *error)
{
    (void)error;
    *(size_t *)context += count;
    size_t i = 0;
    while (i < count &&
           !(*inputs[i].data == '#' && memmem(inputs[i].data, inputs[i].size, "key", 3)))
        i++;
    return (int)i;
}

TEST(trimming_keeps_the_path_and_follows_the_mark)
{
    struct rng rng = {1};
    for (unsigned round = 0; round < 300; round++) {
        uint8_t data[SIZE_LIMIT] = "#";
        size_t size = 4 + rng_below(&rng, SIZE_LIMIT - 4), mark = 1 + rng_below(&rng, size - 3);
        size_t tests = 0, least = MIN(rng_below(&rng, 30), size);
        memcpy(data + mark, (uint8_t[]){'k', 'e', 'y'}, 3);
        struct trim_options options = {least, UINT64_MAX, 1 + round % TRIM_BATCH_LIMIT,
                                       &mark, has_word,   &tests};
        assert_int_equal(trim_input(data, &size, &options, &(struct error){0}), 0);
        assert_in_range(size, MAX(least, 4), 100);
        assert_true(data[0] == '#' && mark + 3 <= size && tests < 400);
        assert_memory_equal(data + mark, "key", 3);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trimming_keeps_the_path_and_follows_the_mark),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
