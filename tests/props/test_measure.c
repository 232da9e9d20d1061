/* Properties, tokens and coverage of runs through programs/vectors.S. */
#include <string.h>

#include "props/coverage.h"
#include "props/measure.h"
#include "tests/props/vectors.h"
#include "tests/support/unit.h"
#include "util/alloc.h"

/* In the order of their ids. */
enum {
    GOOD,
    BAD,
    GUARD,
    CHECK,
    CASE_A,
    CASE_B,
    COMPARES,
    EDGES
};
static const char *const edge_labels[EDGES][2] = {
    {"parse_branch", "parse_good"},
    {"parse_branch", "parse_bad"},
    {"parse_guard", "parse_return"},
    {"switch_check", "switch_load"},
    {"switch_jump", "case_a"},
    {"switch_jump", "case_b"},
    {"compares_branch", "compares_body"},
};

struct fixture {
    struct program *program;
    const struct module *module;
    struct measure *measure;
    struct trace_properties properties; /* of the last run */
};

static location place_of(const struct fixture *fixture, const char *label)
{
    return location_make(0, vectors_address(fixture->module, label));
}

static int set_up(void **state)
{
    struct fixture *fixture = *state = alloc_zeroed(1, sizeof *fixture);
    fixture->program = program_create(NULL);
    fixture->module = vectors_open(fixture->program, "pie");
    fixture->measure = measure_create(fixture->program);
    for (size_t i = 0; i < EDGES; i++)
        program_edge_id(fixture->program, (struct edge){place_of(fixture, edge_labels[i][0]),
                                                        place_of(fixture, edge_labels[i][1])});
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    measure_destroy(fixture->measure);
    program_destroy(fixture->program);
    free(fixture);
    return 0;
}

#define RUN(fixture, ...)                                                                          \
    measure_trace((fixture)->measure,                                                              \
                  (struct hits){(struct hit[]){__VA_ARGS__},                                       \
                                sizeof((struct hit[]){__VA_ARGS__}) / sizeof(struct hit)},         \
                  &(fixture)->properties)

static void blocks_follow_from_calls_and_jumps_and_count_once(void **state)
{
    struct fixture *fixture = *state;
    /* A load and a call in parse, and a store to a global and a tail call of free in helper. */
    struct trace_properties expected = {.bit_num = 2,
                                        .cmp_const_num = 1,
                                        .mem_num = 6,
                                        .func_num = 1,
                                        .loop_num = 1,
                                        .global_num = 1,
                                        .global_assign_num = 1};
    for (int round = 0; round < 2; round++) {
        free(RUN(fixture, {GOOD, 1}, {GUARD, 500}));
        assert_memory_equal(&fixture->properties, &expected, sizeof expected);
    }
}

static void blocks_stop_at_a_call_that_does_not_return(void **state)
{
    struct fixture *fixture = *state;
    free(RUN(fixture, {BAD, 1}));
    struct trace_properties expected = {.bit_num = 1, .mem_num = 5};
    assert_memory_equal(&fixture->properties, &expected, sizeof expected);
}

static void untouched_edges_fall_as_they_are_taken(void **state)
{
    struct fixture *fixture = *state;
    AUTO_FREE struct block_set *parse = RUN(fixture, {GOOD, 1}, {GUARD, 1});
    AUTO_FREE struct block_set *cases = RUN(fixture, {CHECK, 1}, {CASE_A, 1});
    uint8_t seen[EDGES] = {[GOOD] = 1, [GUARD] = 1, [CHECK] = 1, [CASE_A] = 1};
    measure_refresh(fixture->measure, seen);
    assert_int_equal(measure_dynamic(fixture->measure, parse).untouch_num, 1);
    assert_int_equal(measure_dynamic(fixture->measure, cases).untouch_num, 3);
    seen[BAD] = seen[CASE_B] = 1;
    measure_refresh(fixture->measure, seen);
    assert_int_equal(measure_dynamic(fixture->measure, parse).untouch_num, 0);
    assert_int_equal(measure_dynamic(fixture->measure, cases).untouch_num, 2);
}

static void a_crash_marks_its_block_and_the_neighbours(void **state)
{
    struct fixture *fixture = *state;
    measure_mark_crash(fixture->measure, place_of(fixture, "parse_good") + 4);
    measure_mark_crash(fixture->measure, location_make(0, 1));
    measure_mark_crash(fixture->measure, location_make(9, 0x1000));
    AUTO_FREE struct block_set *good = RUN(fixture, {GOOD, 1}, {GUARD, 1});
    AUTO_FREE struct block_set *bad = RUN(fixture, {BAD, 1});
    AUTO_FREE struct block_set *other = RUN(fixture, {CHECK, 1});
    measure_refresh(fixture->measure, (uint8_t[EDGES]){0});
    assert_int_equal(measure_dynamic(fixture->measure, good).crash_num, 3);
    assert_int_equal(measure_dynamic(fixture->measure, bad).crash_num, 1);
    assert_int_equal(measure_dynamic(fixture->measure, other).crash_num, 0);
}

static void expect_tokens(struct measure *measure, const struct bytes *expected, size_t count)
{
    struct bytes token;
    for (size_t i = 0; i < count; i++) {
        assert_true(measure_next_token(measure, &token));
        assert_int_equal(token.size, expected[i].size);
        assert_memory_equal(token.data, expected[i].data, token.size);
    }
    assert_false(measure_next_token(measure, &token));
}

static void tokens_come_once_from_the_code_that_ran(void **state)
{
    struct fixture *fixture = *state;
    expect_tokens(fixture->measure, NULL, 0);
    free(RUN(fixture, {GOOD, 1}));
    expect_tokens(fixture->measure, &TEXT("GGUF"), 1);
    free(RUN(fixture, {GOOD, 1}, {COMPARES, 1}));
    const struct bytes expected[] = {TEXT("MAGIC"),    TEXT("\211P\0G"),
                                     TEXT("\xff\xd8"), TEXT("\x34\x12\0\0"),
                                     TEXT("ABCDEFGH"), TEXT("0123456789abcdef")};
    expect_tokens(fixture->measure, expected, COUNT_OF(expected));
}

static struct coverage cover(struct covered *covered, uint32_t edge, uint64_t inputs)
{
    static const struct covered nothing;
    covered_add(covered, program_edge(covered->reach->program, edge), inputs);
    covered_infer(covered);
    return coverage_compute(covered, &nothing);
}

static void release(struct coverage *coverage, struct covered *covered)
{
    coverage_free(coverage);
    covered_free(covered);
    reach_free(covered->reach);
}

static const struct function_coverage *function_at(const struct module_coverage *module,
                                                   location start)
{
    const struct function_coverage *all = module->list.items;
    return &all[array_rank(all, module->list.count, sizeof *all, location_address(start)) - 1];
}

static void coverage_counts_what_was_reached_and_where_it_is_stuck(void **state)
{
    struct fixture *fixture = *state;
    struct covered covered = {&(struct reach){fixture->program}};
    struct coverage coverage = cover(&covered, BAD, 7);

    assert_int_equal(coverage.modules.count, 1);
    const struct module_coverage *module = coverage.modules.items;
    assert_true(function_at(module, place_of(fixture, "fail"))->reached);
    assert_true(function_at(module, place_of(fixture, "give_up"))->reached);
    assert_false(function_at(module, place_of(fixture, "spill"))->reached);
    assert_true(module->functions.total > 40);
    assert_true(module->bytes.covered < module->bytes.total);
    const struct function_coverage *parse = function_at(module, place_of(fixture, "parse"));
    assert_memory_equal(&parse->blocks, (&(struct coverage_count){2, 7, 2}), sizeof parse->blocks);
    assert_memory_equal(&parse->branches, (&(struct coverage_count){1, 4, 1}),
                        sizeof parse->branches);

    assert_int_equal(coverage.stuck.count, 1);
    const struct stuck_branch *stuck = coverage.stuck.items;
    assert_int_equal(stuck->branch, place_of(fixture, "parse_branch"));
    assert_int_equal(stuck->missed, place_of(fixture, "parse_good"));
    assert_int_equal(stuck->inputs, 7);
    assert_int_equal(stuck->blocks_behind, 4);
    AUTO_FREE char *text = coverage_disassemble(fixture->program, stuck);
    assert_non_null(strstr(text, "  cmp eax, 0x46554747\n"));
    release(&coverage, &covered);
}

static void a_stack_protector_is_not_stuck(void **state)
{
    struct covered covered = {&(struct reach){((struct fixture *)*state)->program}};
    struct coverage coverage = cover(&covered, GUARD, 1);
    assert_int_equal(coverage.modules.count, 1);
    assert_int_equal(coverage.stuck.count, 0);
    release(&coverage, &covered);
}

int main(void)
{
#define WITH_FIXTURE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        WITH_FIXTURE(blocks_follow_from_calls_and_jumps_and_count_once),
        WITH_FIXTURE(blocks_stop_at_a_call_that_does_not_return),
        WITH_FIXTURE(untouched_edges_fall_as_they_are_taken),
        WITH_FIXTURE(a_crash_marks_its_block_and_the_neighbours),
        WITH_FIXTURE(tokens_come_once_from_the_code_that_ran),
        WITH_FIXTURE(coverage_counts_what_was_reached_and_where_it_is_stuck),
        WITH_FIXTURE(a_stack_protector_is_not_stuck),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
