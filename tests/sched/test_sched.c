/* The scheduler as a whole, over simulated campaigns with a simulated clock. */
#include <stdlib.h>

#include "sched/sched.h"
#include "tests/support/unit.h"
#include "util/alloc.h"
#include "util/clock.h"
#include "util/rng.h"

#define SEED_LIMIT 4096
#define MINUTE     (60 * NS_PER_SECOND)

struct world {
    struct sched *sched;
    const struct sched_status *status;
    struct rng rng;
    uint64_t now, run_ns;
    uint64_t find_odds; /* one mutant in so many is a find; 0 for none */
    uint32_t count;
    struct {
        uint64_t checksum, ns, size, spent, finds;
        bool replaced;
    } seeds[SEED_LIMIT];
    unsigned stages; /* a bit for each one seen */
    unsigned reassessed;
};

static void reassess(void *context, uint32_t id, double *values)
{
    struct world *world = context;
    assert_false(world->seeds[id].replaced);
    values[PROPERTY_UNTOUCH_NUM] = id % 5;
    world->reassessed++;
}

static void add(struct world *world, uint32_t parent, struct mutant mutant, uint32_t old)
{
    uint32_t id = world->count++, edges[] = {3, 100 + (uint32_t)mutant.checksum};
    assert_true(id < SEED_LIMIT);
    struct seed_facts facts = {id, parent, mutant.checksum, mutant.ns, mutant.size, {edges, 2}};
    facts.values[PROPERTY_MEM_NUM] = (double)rng_below(&world->rng, 9);
    world->seeds[id].checksum = mutant.checksum;
    world->seeds[id].ns = mutant.ns;
    world->seeds[id].size = mutant.size;
    if (old == SEED_NONE)
        sched_add(world->sched, &facts);
    else
        sched_replace(world->sched, old, &facts);
}

static struct world *create(struct sched_settings settings, uint64_t run_ns, uint32_t seeds)
{
    struct world *world = alloc_zeroed(1, sizeof *world);
    world->sched = sched_create(&settings, 1, reassess, world);
    world->status = sched_status(world->sched);
    world->now = 77 * MINUTE;
    world->run_ns = run_ns;
    world->find_odds = 20000;
    for (uint32_t id = 0; id < seeds; id++)
        add(world, SEED_NONE, (struct mutant){id, run_ns, 100 + id}, SEED_NONE);
    return world;
}

static void destroy(struct world *world)
{
    sched_destroy(world->sched);
    free(world);
}

static void run_mutant(struct world *world, uint32_t parent)
{
    bool find = world->find_odds && !rng_below(&world->rng, world->find_odds);
    struct mutant mutant = {
        .checksum = find ? world->count : world->seeds[sched_donor(world->sched)].checksum,
        .ns = world->seeds[parent].ns,
        .size = 50 + rng_below(&world->rng, 200),
        .exited = true,
    };
    world->now += mutant.ns;
    world->seeds[parent].spent += mutant.ns;
    world->seeds[parent].finds += find;
    uint32_t old = sched_observe(world->sched, &mutant);
    if (old != SEED_NONE) {
        assert_int_equal(world->status->stage, STAGE_EXPLORATION);
        assert_true(world->status->iterations >= 2 && old != parent);
        assert_true(world->seeds[old].spent && !world->seeds[old].finds);
        assert_int_equal(world->seeds[old].checksum, mutant.checksum);
        assert_true(sched_prefers(world->sched, old, &mutant));
        world->seeds[old].replaced = true;
    }
    if (find || old != SEED_NONE)
        add(world, parent, mutant, old);
}

static void run_for(struct world *world, uint64_t ns)
{
    for (uint64_t end = world->now + ns; world->now < end;) {
        struct visit visit = sched_next(world->sched, world->now);
        assert_false(world->seeds[visit.seed].replaced);
        assert_true(!visit.trim || !world->seeds[visit.seed].spent);
        world->stages |= 1U << world->status->stage;
        for (uint32_t count; (count = sched_grant(world->sched, world->now, 256));)
            while (count--)
                run_mutant(world, visit.seed);
    }
}

static unsigned arms_pulled(const struct world *world)
{
    unsigned count = 0;
    uint64_t pulls = 0;
    for (unsigned arm = 0; arm < PROPERTY_COUNT; arm++) {
        const struct arm_totals *totals = &world->status->arms[arm];
        assert_true(!totals->pulls || (totals->executions && totals->ns));
        count += totals->pulls > 0;
        pulls += totals->pulls;
    }
    assert_int_equal(pulls, world->status->pulls);
    return count;
}

TEST(a_minute_reaches_every_stage_at_any_speed)
{
    for (uint64_t run_ns = 50000; run_ns <= 5 * NS_PER_MS; run_ns *= 10) {
        struct world *world = create(sched_settings_for(PROFILE_FAST), run_ns, 30);
        run_for(world, MINUTE);
        assert_int_equal(world->stages, 7);
        assert_true(world->status->pulls >= 34 && world->reassessed >= 30);
        assert_true(arms_pulled(world) >= 9);
        assert_int_equal(world->status->arms[PROPERTY_CRASH_NUM].pulls, 0); /* it is empty */
        destroy(world);
    }
}

TEST(a_backlog_of_favoured_seeds_does_not_stall_the_bandit)
{
    struct world *world = create(sched_settings_for(PROFILE_FAST), NS_PER_SECOND, 3000);
    run_for(world, 10 * MINUTE);
    assert_int_equal(world->stages, 7);
    assert_true(world->status->pending_favoured > 0);
    destroy(world);
}

TEST(slow_seeds_do_not_eat_the_campaign)
{
    struct world *world = create(sched_settings_for(PROFILE_FAST), 20000, 30);
    add(world, SEED_NONE, (struct mutant){30, 20 * NS_PER_MS, 100}, SEED_NONE);
    world->find_odds = 0;
    run_for(world, 10 * NS_PER_SECOND);
    assert_in_range(world->seeds[30].spent, 1, 2 * NS_PER_SECOND);
    destroy(world);
}

TEST(seeds_are_replaced_unless_that_is_off)
{
    for (int replace = 0; replace < 2; replace++) {
        struct sched_settings settings = sched_settings_for(PROFILE_FAST);
        settings.replace = replace;
        struct world *world = create(settings, 500000, 200);
        run_for(world, 4 * MINUTE);
        assert_int_equal(world->status->replacements > 0, replace);
        assert_int_equal(world->status->seeds, world->count - world->status->replacements);
        destroy(world);
    }
}

TEST(each_way_to_select)
{
    for (enum sched_select select = SELECT_UCBV; select <= SELECT_OFF; select++) {
        struct sched_settings settings = sched_settings_for(PROFILE_FAST);
        settings.select = select;
        settings.skip_members = select != SELECT_ALL;
        struct world *world = create(settings, NS_PER_MS, 30);
        run_for(world, 2 * MINUTE);
        assert_int_equal(world->stages, select == SELECT_OFF ? 1 : 7);
        assert_int_equal(arms_pulled(world) >= 9, select != SELECT_OFF);
        destroy(world);
    }
}

TEST(the_paper_profile_takes_hours)
{
    struct world *world = create(sched_settings_for(PROFILE_PAPER), 50 * NS_PER_MS, 12);
    struct visit first = sched_next(world->sched, world->now);
    assert_true(first.block_limit == 32 && !first.splice);
    world->find_odds = 5000;
    run_for(world, 110 * MINUTE);
    world->find_odds = 0;
    run_for(world, 120 * MINUTE);
    assert_int_equal(world->stages, 1);
    while (world->status->stage != STAGE_EXPLORATION)
        run_for(world, 1);
    assert_int_equal(world->status->pulls, 10);
    uint64_t cycles = world->status->cycles;
    while (world->status->stage == STAGE_EXPLORATION)
        run_for(world, 1);
    assert_int_equal(world->status->cycles - cycles, 3);
    struct visit later = sched_next(world->sched, world->now);
    assert_true(later.block_limit > 1500 && later.splice);
    destroy(world);
}

TEST(learning_survives_a_resume)
{
    struct sched_settings settings = sched_settings_for(PROFILE_FAST);
    settings.replace = false;
    struct world *before = create(settings, NS_PER_MS, 30);
    run_for(before, MINUTE);
    size_t size = 0, size_again = 0;
    AUTO_FREE uint8_t *learning = sched_export(before->sched, &size);

    struct world *after = create(settings, NS_PER_MS, before->count);
    assert_false(sched_restore(after->sched, (struct bytes){learning, size - 1}));
    assert_false(sched_restore(after->sched, (struct bytes){learning, 7}));
    assert_int_equal(after->status->pending, before->count);
    assert_true(sched_restore(after->sched, (struct bytes){learning, size}));
    AUTO_FREE uint8_t *again = sched_export(after->sched, &size_again);
    assert_int_equal(size, size_again);
    assert_memory_equal(learning, again, size);
    assert_int_equal(after->status->pending, before->status->pending);

    sched_next(after->sched, 0);
    assert_int_equal(after->status->stage, STAGE_EXPLOITATION);
    destroy(before);
    destroy(after);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_minute_reaches_every_stage_at_any_speed),
        cmocka_unit_test(a_backlog_of_favoured_seeds_does_not_stall_the_bandit),
        cmocka_unit_test(slow_seeds_do_not_eat_the_campaign),
        cmocka_unit_test(seeds_are_replaced_unless_that_is_off),
        cmocka_unit_test(each_way_to_select),
        cmocka_unit_test(the_paper_profile_takes_hours),
        cmocka_unit_test(learning_survives_a_resume),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
