/* Mutation, solving and minimizing keep a sequence of messages whole. */
#include <string.h>

#include "forkserver/common/messages.h"
#include "fuzz/crash/reduction.h"
#include "fuzz/mutate/message_havoc.h"
#include "fuzz/mutate/message_trim.h"
#include "fuzz/solve/spacing.h"
#include "tests/support/unit.h"
#include "util/alloc.h"

#define SEED TEXT("\10\0\0\0USER a\r\n\0\0\0\0\3\0\0\0\372\0\1\6\0\0\0QUIT\r\n")

static bool holds(struct bytes bytes, const char *text)
{
    return bytes.size && memmem(bytes.data, bytes.size, text, strlen(text));
}

static void assert_bytes(struct bytes got, struct bytes expected)
{
    assert_int_equal(got.size, expected.size);
    assert_memory_equal(got.data, expected.data, got.size);
}

static struct bytes donor(void *context)
{
    (void)context;
    return TEXT("\6\0\0\0LIST\r\n");
}

static void mutants_are_whole_and_varied(void **state)
{
    (void)state;
    struct dictionary dictionary = {0};
    dictionary_add(&dictionary, TOKEN_USER, TEXT("STOR"));
    struct mopt mopt;
    mopt_init(&mopt, 1);
    for (size_t limit = 40; limit < 10000; limit *= 10) {
        struct message_havoc *havoc =
            message_havoc_create(&(struct havoc_options){20, limit, 1, &dictionary, &mopt, donor});
        size_t capacity = message_havoc_begin(havoc, SEED, 5, &(struct visit){.block_limit = 32});
        AUTO_FREE uint8_t *buffer = alloc_zeroed(capacity, 1);
        size_t fewer = 0, more = 0, spliced = 0, reworded = 0;
        for (int i = 0; i < 20000; i++) {
            struct bytes mutant = {buffer,
                                   message_havoc_mutate(havoc, buffer, &(struct mutation){0})};
            assert_true(messages_are_whole(mutant));
            assert_in_range(mutant.size, 20, limit);
            fewer += messages_count(mutant) < messages_count(SEED);
            more += messages_count(mutant) > messages_count(SEED);
            spliced += holds(mutant, "LIST\r\n");
            reworded += holds(mutant, "STOR a\r\n");
        }
        assert_true(fewer && more && spliced && reworded);
        message_havoc_destroy(havoc);
    }
    dictionary_free(&dictionary);
}

static void a_patch_may_run_over_the_end_of_a_message(void **state)
{
    (void)state;
    struct spacing spacing = {true};
    struct bytes spaced = spacing_begin(&spacing, SEED);
    memcpy(spacing.spaced.items, "USER admin", strlen("USER admin"));
    assert_bytes(spacing_frame(&spacing, spaced),
                 TEXT("\14\0\0\0USER admin\r\n\3\0\0\0\372\0\1\6\0\0\0QUIT\r\n"));
    spacing_free(&spacing);
}

/* Whether the last message has a "Q", and an earlier one a "U". */
static bool is_wanted(struct bytes input)
{
    assert_true(messages_are_whole(input));
    size_t count = messages_count(input);
    return count > 1 && holds(messages_get(input, 0), "U") &&
           holds(messages_get(input, count - 1), "Q");
}

static void minimizing_drops_and_shrinks_messages(void **state)
{
    (void)state;
    struct reduction reduction;
    reduction_start(&reduction, &(struct target){.port = "tcp:21"}, SEED);
    for (struct bytes trial; reduction_next(&reduction, &trial);)
        if (is_wanted(trial))
            reduction_accept(&reduction);
    assert_bytes(reduction_best(&reduction), TEXT("\1\0\0\0U\1\0\0\0Q"));
    reduction_free(&reduction);
}

static int first_wanted(void *context, const struct bytes *inputs, size_t count,
                        struct error *error)
{
    (void)context, (void)error;
    size_t index = 0;
    while (index < count && !is_wanted(inputs[index]))
        index++;
    return (int)index;
}

static void trimming_does_so_too(void **state)
{
    (void)state;
    uint8_t data[] = "\20\0\0\0U234567812345678\2\0\0\0ab\1\0\0\0Q";
    size_t size = sizeof data - 1, mark = size - 1;
    struct trim_options options = {1, UINT64_MAX, 4, &mark, first_wanted};
    assert_int_equal(message_trim(data, &size, &options, &(struct error){0}), 0);
    assert_bytes((struct bytes){data, size}, TEXT("\4\0\0\0U234\1\0\0\0Q"));
    assert_int_equal(data[mark], 'Q');
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mutants_are_whole_and_varied),
        cmocka_unit_test(a_patch_may_run_over_the_end_of_a_message),
        cmocka_unit_test(minimizing_drops_and_shrinks_messages),
        cmocka_unit_test(trimming_does_so_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
