/* Edge numbers, their counts, and the modules of a process. */
#include <string.h>
#include <unistd.h>

#include "props/counts.h"
#include "props/layout.h"
#include "tests/props/vectors.h"
#include "tests/support/unit.h"
#include "util/alloc.h"
#include "util/rng.h"

TEST(edges_are_numbered_in_order_of_first_sight)
{
    struct program *program = program_create(NULL);
    for (uint32_t round = 0; round < 2; round++)
        for (uint32_t i = 0; i < 5000; i++) {
            struct edge edge = {location_make(i % 3, i / 2), location_make(1, i % 2)};
            assert_int_equal(program_find_edge(program, edge), round ? i : EDGE_NONE);
            assert_int_equal(program_edge_id(program, edge), i);
            assert_int_equal(program_edge(program, i).branch, edge.branch);
        }
    assert_int_equal(program_edge_count(program), 5000);
    program_destroy(program);
}

#define LIMIT 100000

/* Returns the digest, after checking the list and the novelty against plain arithmetic. */
static uint64_t check_run(struct counts *counts, uint8_t *seen, const uint32_t *expected)
{
    AUTO_FREE struct hit *hits = alloc_zeroed(LIMIT, sizeof *hits);
    size_t listed = 0;
    bool novel = false;
    for (uint32_t id = 0; id < LIMIT; id++)
        if (expected[id])
            counts_add(counts, id, expected[id]);
    size_t count = counts_list(counts, LIMIT, hits);
    for (uint32_t id = 0; id < LIMIT; id++) {
        if (!expected[id])
            continue;
        assert_memory_equal(&hits[listed++], (&(struct hit){id, expected[id]}), sizeof *hits);
        novel |= !(seen[id] & counts_class(expected[id]));
    }
    assert_int_equal(count, listed);
    struct counts_digest digest = counts_take(counts, LIMIT, seen);
    assert_int_equal(digest.novel, novel);
    assert_int_equal(counts_list(counts, LIMIT, hits), 0);
    for (uint32_t id = 0; id < LIMIT; id++)
        seen[id] |= counts_class(expected[id]);
    return digest.checksum;
}

TEST(a_digest_changes_exactly_when_a_class_does)
{
    AUTO_FREE struct counts *counts = alloc_zeroed(1, sizeof *counts);
    AUTO_FREE uint8_t *seen = alloc_zeroed(EDGE_LIMIT, 1);
    AUTO_FREE uint32_t *expected = alloc_zeroed(LIMIT, sizeof *expected);
    struct rng rng = {1};
    uint64_t before = check_run(counts, seen, expected);
    for (int round = 0; round < 150; round++) {
        uint64_t id = rng_below(&rng, 12) * (round % 2 ? 9001 : 5);
        uint8_t class = counts_class(expected[id]);
        expected[id] = (uint32_t)rng_next(&rng) >> (round % 5 ? 23 + rng_below(&rng, 9) : 0);
        uint64_t after = check_run(counts, seen, expected);
        assert_int_equal(after == before, class == counts_class(expected[id]));
        before = after;
    }
}

TEST(classes_are_those_of_afl)
{
    static const uint32_t firsts[] = {1, 2, 3, 4, 8, 16, 32, 128};
    for (size_t i = 0; i < COUNT_OF(firsts); i++) {
        assert_int_equal(counts_class(firsts[i]), 1U << i);
        assert_int_equal(counts_class(firsts[i] - 1), 1U << i >> 1);
    }
}

static bool is_traced(const char *const *names, const void *code)
{
    struct program *program = program_create(names);
    struct layout layout = {0};
    struct error error;
    assert_int_equal(layout_read(&layout, program, getpid(), &error), 0);
    location place;
    bool traced = mapping_locate(layout_find(&layout, (uintptr_t)code), (uintptr_t)code, &place);
    if (traced) {
        struct module *module = program_module(program, location_module(place));
        assert_memory_equal(module_bytes(module, location_address(place)).data, code, 8);
    }
    layout_free(&layout);
    program_destroy(program);
    return traced;
}

TEST(all_but_the_runtimes_is_traced_unless_modules_are_named)
{
    assert_true(is_traced(NULL, is_traced));
    assert_true(is_traced(NULL, _assert_true));
    assert_false(is_traced(NULL, getppid));
    const char *const names[] = {"libc", NULL};
    assert_false(is_traced(names, _assert_true));
    assert_true(is_traced(names, getppid));
}

TEST(a_name_that_matches_no_module_is_remembered)
{
    struct program *program = program_create((const char *[]){"vectors-pie", "vectors", NULL});
    struct module *module = vectors_open(program, "pie");
    assert_ptr_equal(vectors_open(program, "pie"), module);
    assert_true(module->traced);
    assert_string_equal(program_unmatched_name(program), "vectors");
    program_destroy(program);
}

TEST(nonsense_among_mappings_is_skipped)
{
    struct layout layout = {0};
    layout_parse(&layout, NULL,
                 "1000-2000 r-xp 00000000 08:01 7    /a b\\012c\n"
                 "words\n\n1800-1900 rw-p 0 00:00 0\n5000-4000 rw-p 0 00:00 0\n"
                 "3000-4000 rw-s 00000000 00:00 0 \n");
    assert_int_equal(layout.mappings.count, 2);
    assert_string_equal(layout_find(&layout, 0x1fff)->path, "/a b\nc");
    assert_null(layout_find(&layout, 0x2000));
    assert_true(layout_find(&layout, 0x3000)->shared);
    layout_free(&layout);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(edges_are_numbered_in_order_of_first_sight),
        cmocka_unit_test(a_digest_changes_exactly_when_a_class_does),
        cmocka_unit_test(classes_are_those_of_afl),
        cmocka_unit_test(all_but_the_runtimes_is_traced_unless_modules_are_named),
        cmocka_unit_test(a_name_that_matches_no_module_is_remembered),
        cmocka_unit_test(nonsense_among_mappings_is_skipped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
