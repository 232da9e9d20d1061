#include <string.h>

#include "fuzz/mutate/havoc.h"
#include "tests/support/unit.h"
#include "util/alloc.h"

struct bench {
    struct dictionary dictionary;
    struct mopt mopt;
    struct havoc *havoc;
};

static struct bytes donor(void *context)
{
    (void)context;
    return TEXT("while (other[3]) { \"x\" }\n");
}

static void open_bench(struct bench *bench, size_t min_size, size_t max_size)
{
    *bench = (struct bench){0};
    dictionary_add(&bench->dictionary, TOKEN_USER, TEXT("keyword"));
    mopt_init(&bench->mopt, 1);
    bench->havoc = havoc_create(
        &(struct havoc_options){min_size, max_size, 2, &bench->dictionary, &bench->mopt, donor});
}

static void close_bench(struct bench *bench)
{
    havoc_destroy(bench->havoc);
    dictionary_free(&bench->dictionary);
}

/* The buffers are exactly as large as promised, so ASan sees any step outside. */
TEST(mutants_stay_within_their_bounds)
{
    struct rng rng = {3};
    uint32_t operators = 0;
    for (unsigned round = 0; round < 400; round++) {
        size_t min_size = rng_below(&rng, 6), max_size = min_size + 1 + rng_below(&rng, round * 9);
        size_t size = rng_below(&rng, round % 8 ? 40 : 3000);
        AUTO_FREE uint8_t *seed = alloc_zeroed(size, 1);
        for (size_t i = 0; i < size; i++)
            seed[i] = round % 2 ? (uint8_t)rng_next(&rng) : "ab (1)\n'09x"[rng_below(&rng, 11)];
        struct bench bench;
        open_bench(&bench, min_size, max_size);
        struct visit visit = {.splice = round % 3, .block_limit = round % 5 ? 32768 : 32};
        size_t capacity = havoc_begin(bench.havoc, (struct bytes){seed, size}, round, &visit);
        assert_true(capacity <= MAX(max_size, size));
        AUTO_FREE uint8_t *buffer = alloc_zeroed(capacity, 1);
        for (unsigned i = 0; i < 300; i++) {
            struct mutation mutation;
            assert_in_range(havoc_mutate(bench.havoc, buffer, &mutation), MAX(min_size, 1),
                            capacity);
            operators |= mutation.operators;
        }
        close_bench(&bench);
    }
    assert_int_equal(operators, UINT32_MAX);
}

static bool reaches(struct bytes seed, struct bytes wanted, bool splice)
{
    struct bench bench;
    open_bench(&bench, 1, 256);
    uint8_t buffer[256];
    havoc_begin(bench.havoc, seed, 0, &(struct visit){.splice = splice, .block_limit = 128});
    bool found = false;
    for (unsigned i = 0; i < 200000 && !found; i++) {
        struct mutation mutation;
        size_t size = havoc_mutate(bench.havoc, buffer, &mutation);
        found = size == wanted.size && memcmp(buffer, wanted.data, size) == 0;
    }
    close_bench(&bench);
    return found;
}

TEST(mutants_respect_structure)
{
    assert_true(reaches(TEXT("a = 1999;"), TEXT("a = 2000;"), false));
    assert_true(reaches(TEXT("a = 7;"), TEXT("a = 2147483647;"), false));
    assert_true(reaches(TEXT("int name;"), TEXT("int keyword;"), false));
    assert_true(reaches(TEXT("f(a, (b));"), TEXT("f;"), false));
    assert_true(reaches(TEXT("\1\2\3\4\5\6"), TEXT("\1\x7f\xff\xff\xff\6"), false));
    assert_true(reaches(TEXT("if (a) b;"), TEXT("if (other[3]) b;"), true));
    assert_false(reaches(TEXT("if (a) b;"), TEXT("if (other[3]) b;"), false));
}

TEST(changes_gather_around_the_focus)
{
    static uint8_t seed[4096], buffer[4096];
    struct bench bench;
    open_bench(&bench, 1, sizeof buffer);
    havoc_begin(bench.havoc, (struct bytes){seed, sizeof seed}, 3000,
                &(struct visit){.block_limit = 32});
    unsigned near = 0, far = 0;
    for (unsigned i = 0; i < 2000; i++) {
        havoc_mutate(bench.havoc, buffer, &(struct mutation){0});
        near += memcmp(buffer + 3000, seed, 16) != 0;
        far += memcmp(buffer + 1000, seed, 16) != 0;
    }
    assert_true(far > 0 && near > 5 * far);
    close_bench(&bench);
}

static unsigned slots_of(const struct mopt *mopt, unsigned wanted)
{
    unsigned count = 0;
    for (unsigned slot = 0; slot < MOPT_SLOTS; slot++)
        count += mopt_pick(mopt, slot) == wanted;
    return count;
}

TEST(mopt_favours_what_finds_and_remembers_it)
{
    struct mopt mopt, resumed;
    struct rng rng = {4};
    mopt_init(&mopt, 5);
    while (mopt.rounds < 4) {
        struct mutation mutation = mopt_begin(&mopt);
        unsigned chosen = mopt_pick(&mopt, rng_next(&rng));
        mopt_use(&mopt, &mutation, chosen);
        if (!rng_below(&rng, chosen == 7 ? 50 : 2000))
            mopt_credit(&mopt, mutation);
    }
    assert_true(slots_of(&mopt, 7) > 3 * MOPT_SLOTS / MOPT_OPERATORS);
    for (unsigned i = 0; i < MOPT_OPERATORS; i++)
        assert_true(slots_of(&mopt, i) > 0);

    mopt_init(&resumed, 6);
    struct bytes learning = mopt_export(&mopt);
    assert_false(mopt_restore(&resumed, (struct bytes){learning.data, learning.size - 1}));
    assert_true(mopt_restore(&resumed, learning));
    assert_memory_equal(resumed.slots, mopt.slots, MOPT_SLOTS);
    mopt.swarms[2].position[1] = -1;
    assert_false(mopt_restore(&resumed, learning));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mutants_stay_within_their_bounds),
        cmocka_unit_test(mutants_respect_structure),
        cmocka_unit_test(changes_gather_around_the_focus),
        cmocka_unit_test(mopt_favours_what_finds_and_remembers_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
