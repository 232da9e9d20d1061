/* The blocks and block properties of programs/vectors.S, position-independent and not. */
#include <string.h>

#include "props/reach.h"
#include "tests/props/vectors.h"
#include "tests/support/unit.h"

struct fixture {
    struct reach reach;
    const struct module *module;
    const struct graph *graph; /* of the last block_at() */
};

static int set_up(void **state, const char *build)
{
    struct fixture *fixture = *state = test_calloc(1, sizeof *fixture);
    fixture->reach.program = program_create(NULL);
    fixture->module = vectors_open(fixture->reach.program, build);
    return 0;
}

static int set_up_pie(void **state)
{
    return set_up(state, "pie");
}

static int set_up_fixed(void **state)
{
    return set_up(state, "fixed");
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    reach_free(&fixture->reach);
    program_destroy(fixture->reach.program);
    test_free(fixture);
    return 0;
}

static const struct block *block_at(struct fixture *fixture, const char *label)
{
    uint64_t address = vectors_address(fixture->module, label);
    fixture->graph = reach_graph(&fixture->reach, location_make(0, address));
    assert_non_null(fixture->graph);
    const struct block *block = graph_find(fixture->graph, address);
    assert_non_null(block);
    return block;
}

static void expect(struct fixture *fixture, const char *label, struct block_properties expected)
{
    struct block_properties found = block_at(fixture, label)->properties;
    if (memcmp(&found, &expected, sizeof found) != 0)
        fail_msg("%s has mem %u, func %u, global %u, global_assign %u", label, found.mem,
                 found.func, found.global, found.global_assign);
}

static void instructions_count_as_specified(void **state)
{
    static const struct {
        const char *label;
        struct block_properties expected;
    } vectors[] = {
        {"add_global", {2, 0, 1, 1}},
        {"lea_string", {0, 0, 1, 0}},
        {"spill", {0, 0, 0, 0}},
        {"stack_array", {1, 0, 0, 0}},
        {"call_checked", {2, 1, 0, 0}},
        {"call_bcmp", {2, 1, 0, 0}},
        {"call_memcpy", {2, 0, 0, 0}},
        {"call_other", {2, 0, 0, 0}},
        {"call_slot", {2, 1, 0, 0}},
        {"call_pointer", {2, 0, 0, 0}},
        {"tail_call", {2, 1, 0, 0}},
        {"copy_string", {2, 0, 0, 0}},
        {"long_nop", {0, 0, 0, 0}},
        {"prefetch", {0, 0, 0, 0}},
        {"push_memory", {0, 0, 0, 0}},
        {"load_canary", {0, 0, 0, 0}},
        {"thread_local", {1, 0, 1, 1}},
        {"load_pool", {0, 0, 0, 0}},
        {"load_float", {1, 0, 1, 0}},
        {"got_data", {0, 0, 1, 0}},
        {"got_function", {0, 0, 0, 0}},
        {"lea_code", {0, 0, 0, 0}},
        {"plain_rbp", {1, 0, 0, 0}},
        {"frame_pointer", {1, 0, 0, 0}},
        {"store_through_address", {3, 0, 1, 2}},
    };
    struct fixture *fixture = *state;
    for (size_t i = 0; i < COUNT_OF(vectors); i++)
        expect(fixture, vectors[i].label, vectors[i].expected);
    if (fixture->module->fixed_address) {
        expect(fixture, "absolute_index", (struct block_properties){1, 0, 1, 0});
        expect(fixture, "absolute_immediate", (struct block_properties){0, 0, 1, 0});
    }
}

static void one_side_of_a_comparison_with_a_constant_scores(void **state)
{
    static const struct {
        const char *label;
        enum side side;
    } vectors[] = {
        {"equal", SIDE_TAKEN},         {"unequal", SIDE_NEXT},
        {"above", SIDE_TAKEN},         {"at_least", SIDE_NEXT},
        {"overflow", SIDE_NONE},       {"two_registers", SIDE_NONE},
        {"two_masks", SIDE_NONE},      {"float_constant", SIDE_NEXT},
        {"float_variable", SIDE_NONE}, {"three_way_second", SIDE_TAKEN},
        {"switch_check", SIDE_NONE},   {"parse_guard", SIDE_NONE},
    };
    for (size_t i = 0; i < COUNT_OF(vectors); i++)
        if (block_at(*state, vectors[i].label)->scoring_side != vectors[i].side)
            fail_msg("the wrong side of %s scores", vectors[i].label);
}

static void expect_successors(struct fixture *fixture, const char *label,
                              const char *const *expected)
{
    const struct block *block = block_at(fixture, label);
    size_t count = 0;
    for (; expected[count] && count < block->successor_count; count++)
        assert_int_equal(graph_link(fixture->graph, block, count),
                         vectors_address(fixture->module, expected[count]));
    assert_null(expected[count]);
    assert_int_equal(block->successor_count, count);
}

static void a_switch_leads_to_its_distinct_cases(void **state)
{
    expect_successors(*state, "switch_jump", (const char *[]){"case_a", "case_b", "case_c", NULL});
    expect(*state, "switch", (struct block_properties){0});
    expect(*state, "switch_jump", (struct block_properties){0});
}

static void an_unchecked_table_ends_where_the_next_starts(void **state)
{
    expect_successors(*state, "open_switch", (const char *[]){"open_a", "open_b", NULL});
}

static void only_a_call_that_does_not_return_ends_a_block(void **state)
{
    expect_successors(*state, "parse_good", (const char *[]){"parse_check", NULL});
    expect_successors(*state, "parse_bad", (const char *[]){NULL});
    expect_successors(*state, "parse_dead", (const char *[]){"parse_check", NULL});
    assert_int_equal(block_at(*state, "parse_guard")->smashed_side, SIDE_TAKEN);
}

static void a_jump_over_a_prefix_rejoins_the_code(void **state)
{
    expect_successors(*state, "overlap_branch", (const char *[]){"overlap", "overlap_end", NULL});
    assert_int_equal(((struct fixture *)*state)->graph->blocks.count, 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(instructions_count_as_specified),
        cmocka_unit_test(one_side_of_a_comparison_with_a_constant_scores),
        cmocka_unit_test(a_switch_leads_to_its_distinct_cases),
        cmocka_unit_test(an_unchecked_table_ends_where_the_next_starts),
        cmocka_unit_test(only_a_call_that_does_not_return_ends_a_block),
        cmocka_unit_test(a_jump_over_a_prefix_rejoins_the_code),
    };
    return cmocka_run_group_tests(tests, set_up_pie, tear_down) +
           cmocka_run_group_tests(tests, set_up_fixed, tear_down);
}
