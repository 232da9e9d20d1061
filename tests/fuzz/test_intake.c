/* The parts that judge an input, each without a campaign. */
#include <string.h>

#include "fuzz/intake/fault_edges.h"
#include "fuzz/intake/known_crashes.h"
#include "fuzz/intake/ladder.h"
#include "soft/soft.h"
#include "tests/support/unit.h"
#include "util/alloc.h"
#include "util/clock.h"

#define HANG_NS NS_PER_SECOND

TEST(an_origin_comes_back_from_its_name)
{
    static const char *const descriptions[] = {
        "time:0,execs:0,orig:a,op:b.jpg",
        "src:000002,time:1830,execs:9120,op:havoc,rep:4,+cov",
        "src:000007,time:6012,execs:80412,op:heap-check,replaces:000000",
        "sync:other,src:000031,+cov",
        "sync:other,src:000031,chance:6b0000010002000f,+cov",
        "time:0,execs:0,chance:6b0000010002000f,orig:a,chance:6b00000100020003",
    };
    for (size_t i = 0; i < COUNT_OF(descriptions); i++) {
        AUTO_FREE char *name = alloc_format("id:000009,sig:11,%s", descriptions[i]);
        struct origin origin = origin_parse(name);
        AUTO_FREE char *again = origin_format(&origin);
        assert_string_equal(again, descriptions[i]);
    }
    assert_string_equal(origin_parse("id:000001,src:000003+000004,op:splice.txt").name, "splice");
    assert_int_equal(origin_parse("id:000001").kind, ORIGIN_UNKNOWN);
    assert_string_equal(origin_of_seed("id:000000,time:0,execs:0,orig:a.jpg").name, "a.jpg");
    assert_string_equal(origin_of_seed("a,op:b").name, "a,op:b");
}

TEST(a_crash_site_is_news_at_its_first_few_depths)
{
    struct known_crashes known = {0};
    for (uint64_t depth = 0; depth < 2 * (uint64_t)DEPTHS_PER_SITE; depth++) {
        struct fault_site site = {0x1000, depth};
        assert_int_equal(known_crashes_learn_site(&known, site), depth < DEPTHS_PER_SITE);
        assert_false(known_crashes_learn_site(&known, site));
    }
    assert_true(known_crashes_learn_site(&known, (struct fault_site){0x2000}));
    assert_false(known_crashes_learn_site(&known, (struct fault_site){0}));
    known_crashes_free(&known);
}

TEST(a_crash_that_did_not_repeat_leaves_its_edges_news)
{
    struct target target = {(const char *[]){"cat", NULL}};
    struct program *program = program_create(NULL);
    struct tracer *tracer = soft_edge_tracer(program);
    struct executor_options options = {&target, program, tracer, .timeout_ns = 60 * NS_PER_SECOND};
    struct executor *executor;
    struct error error;
    assert_int_equal(executor_open(&executor, &options, &error), 0);
    struct run_result result;
    struct hits hits;
    assert_int_equal(executor_run(executor, TEXT("a"), 0, &result, &hits, &error), 0);
    assert_true(hits.count > 0);

    struct fault_edges edges = {executor, program, .wanted = OUTCOME_EXIT};
    const uint8_t *seen = &executor_seen(executor, OUTCOME_CRASH)[hits.items[0].id];
    assert_true(fault_edges_learn(&edges, OUTCOME_EXIT, hits));
    assert_false(fault_edges_learn(&edges, OUTCOME_EXIT, hits));
    assert_int_equal(*seen, 0);
    assert_true(fault_edges_learn(&edges, OUTCOME_CRASH, hits));
    assert_false(fault_edges_learn(&edges, OUTCOME_CRASH, hits));
    assert_int_equal(*seen, UINT8_MAX);

    fault_edges_free(&edges);
    executor_close(executor);
    tracer->destroy(tracer);
    program_destroy(program);
}

static void offer(struct ladder *ladder, uint64_t loop, uint64_t path)
{
    ladder_add(ladder, (struct climber){{alloc_copy("x", 1), 1}, .path = path, .loop = loop});
}

/* Play a campaign in which every tenth of a second brings a hang, in one of `loops` loops and on a
 * new path. After a minute comes one input that ends after `needed_ns`. Returns how long that
 * waits, and gives the share of all time that went to second runs. */
static uint64_t play(uint64_t loops, uint64_t needed_ns, double *share)
{
    const uint64_t arrival = 60 * NS_PER_SECOND, end = 1000 * NS_PER_SECOND, rare = UINT32_MAX;
    struct ladder ladder;
    ladder_init(&ladder);
    uint64_t now = 0, spent = 0, done = end;
    bool arrived = false;
    for (uint64_t path = 1; now < end; path++) {
        now += 100 * NS_PER_MS;
        offer(&ladder, path % loops + 1, path);
        if (now >= arrival && !arrived) {
            offer(&ladder, rare, rare);
            arrived = true;
        }
        for (struct climber climber; ladder_next(&ladder, now, &climber);) {
            uint64_t timeout = ladder_timeout(climber.rung, HANG_NS);
            ladder_charge(&ladder, &climber, now, now + timeout);
            now += timeout;
            spent += timeout;
            bool ends = climber.loop == rare && timeout >= needed_ns;
            done = ends ? now : done;
            climber.rung++;
            if (ends || timeout == HANG_NS)
                climber_free(&climber);
            else
                ladder_add(&ladder, climber);
        }
    }
    ladder_free(&ladder);
    *share = (double)spent / (double)now;
    return done - arrival;
}

TEST(hangs_neither_hold_up_a_rare_input_nor_take_much_time)
{
    double share;
    assert_true(play(1, 800 * NS_PER_MS, &share) < 3 * NS_PER_SECOND);
    assert_true(share < 0.1);
    assert_true(play(20, 20 * NS_PER_MS, &share) < 2 * NS_PER_SECOND);
    assert_true(share < 0.12);
}

TEST(new_loops_leave_no_long_debt_to_a_new_path)
{
    for (unsigned rung = 0; rung < 4; rung++) {
        struct ladder ladder;
        ladder_init(&ladder);
        uint64_t now = 1000 * NS_PER_SECOND, timeout = ladder_timeout(rung, HANG_NS);
        for (uint64_t loop = 1; loop <= 20; loop++, now += timeout)
            ladder_charge(&ladder, &(struct climber){.path = loop, .loop = loop, .rung = rung}, now,
                          now + timeout);
        ladder_add(&ladder, (struct climber){.path = 99, .loop = 1, .rung = rung});
        struct climber climber;
        assert_true(ladder_next(&ladder, now + 3 * NS_PER_SECOND, &climber));
        assert_int_equal(climber.path, 99);
        ladder_free(&ladder);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_origin_comes_back_from_its_name),
        cmocka_unit_test(a_crash_site_is_news_at_its_first_few_depths),
        cmocka_unit_test(a_crash_that_did_not_repeat_leaves_its_edges_news),
        cmocka_unit_test(hangs_neither_hold_up_a_rare_input_nor_take_much_time),
        cmocka_unit_test(new_loops_leave_no_long_debt_to_a_new_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
