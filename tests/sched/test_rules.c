/* The worked examples of SLIME's rules. */
#include "sched/bandit.h"
#include "sched/cover.h"
#include "sched/energy.h"
#include "sched/plateau.h"
#include "sched/ranking.h"
#include "tests/support/unit.h"
#include "util/rng.h"

#define ALL_ARMS          ((1U << PROPERTY_COUNT) - 1)
#define assert_near(a, b) assert_float_equal((a) - (b), 0, 1e-6)

TEST(queue_capacity_is_a_clamped_share)
{
    struct sched_settings paper = sched_settings_for(PROFILE_PAPER);
    const size_t cases[][2] = {{100, 50}, {128, 51}, {1000, 400}, {9000, 2500}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(ranking_capacity(&paper, cases[i][0]), cases[i][1]);
    struct sched_settings fast = sched_settings_for(PROFILE_FAST);
    assert_int_equal(ranking_capacity(&fast, 10), 8);
    fast.queue_ratio = 0.1;
    assert_int_equal(ranking_capacity(&fast, 1000), 100);
}

TEST(queues_sort_by_value_then_id)
{
    const double values[] = {3, 3, 5, 3, 1, 4};
    seed_table seeds = {0};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        array_push(&seeds, (struct seed){.live = true,
                                         .values[PROPERTY_LONG] = values[i],
                                         .values[PROPERTY_SHORT] = values[i],
                                         .values[PROPERTY_MEM_NUM] = i == 3});
    struct ranking ranking = {0};
    ranking_build(&ranking, &seeds, 4);
    const uint32_t longest[] = {2, 5, 0, 1}, shortest[] = {4, 0, 1, 3};
    assert_memory_equal(ranking.queues[PROPERTY_LONG].items, longest, sizeof longest);
    assert_memory_equal(ranking.queues[PROPERTY_SHORT].items, shortest, sizeof shortest);
    assert_near(ranking.best[PROPERTY_SHORT], 1);
    assert_int_equal(ranking.queues[PROPERTY_MEM_NUM].count, 1);
    assert_int_equal(ranking.queues[PROPERTY_RARE_FILE].count, 4);
    assert_false(ranking.filled >> PROPERTY_CRASH_NUM & 1);
    assert_false(seeds.items[3].queues >> PROPERTY_LONG & 1);
    assert_int_equal(ranking.top, 0);
    ranking_free(&ranking);
    array_free(&seeds);
}

TEST(no_seed_outside_a_queue_beats_one_inside)
{
    struct rng rng = {1};
    seed_table seeds = {0};
    for (size_t i = 0; i < 1000; i++)
        array_push(&seeds, (struct seed){.live = true,
                                         .values[PROPERTY_SLOW] = (double)rng_below(&rng, 300)});
    struct ranking ranking = {0};
    ranking_build(&ranking, &seeds, 40);
    assert_int_equal(ranking.queues[PROPERTY_DEPTH].count, 40); /* all equal */
    uint32_t last = ranking.queues[PROPERTY_SLOW].items[39];
    double worst = seeds.items[last].values[PROPERTY_SLOW];
    for (uint32_t id = 0; id < seeds.count; id++) {
        double value = seeds.items[id].values[PROPERTY_SLOW];
        assert_int_equal(seeds.items[id].queues >> PROPERTY_SLOW & 1,
                         value > worst || (value == worst && id <= last));
    }
    ranking_free(&ranking);
    array_free(&seeds);
}

TEST(top_three_includes_ties)
{
    const uint32_t gdk[PROPERTY_COUNT] = {[1] = 32, [6] = 27, [8] = 25, [5] = 14, [0] = 3};
    assert_int_equal(ranking_top_three(gdk), 1 << 1 | 1 << 6 | 1 << 8);
    assert_int_equal(ranking_top_three((uint32_t[PROPERTY_COUNT]){9, 7, 5, 5, 4}), 0xf);
    assert_int_equal(ranking_top_three((uint32_t[PROPERTY_COUNT]){0, 2}), 2);
}

TEST(replacement_scores)
{
    struct ranking ranking = {
        .top = 1 << PROPERTY_SLOW | 1 << PROPERTY_SHORT | 1 << PROPERTY_BIT_NUM,
        .best = {[PROPERTY_SLOW] = 900000, [PROPERTY_SHORT] = 16, [PROPERTY_BIT_NUM] = 500},
    };
    struct seed stored = {.values[PROPERTY_BIT_NUM] = 400};
    seed_set_cost(stored.values, 64, 300000);
    const struct {
        uint64_t us, size;
        double score;
        bool replaces;
    } rows[] = {
        {270, 32, 1.6, true},     {360, 128, 1.325, false},   {300, 64, 1.383333, false},
        {1080, 128, 2.125, true}, {309, 64, 1.393333, false}, /* the last is within the margin */
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct mutant mutant = {.ns = rows[i].us * 1000, .size = rows[i].size};
        struct seed scored = stored;
        seed_set_cost(scored.values, mutant.size, mutant.ns);
        assert_near(ranking_score(&ranking, scored.values), rows[i].score);
        assert_int_equal(ranking_prefers(&ranking, &stored, &mutant, 1), rows[i].replaces);
    }

    ranking.top = 1 << PROPERTY_RARE_FILE | 1 << PROPERTY_BIT_NUM;
    assert_false(ranking_can_replace(&ranking));
    assert_near(ranking_score(&ranking, stored.values), 0.8);
}

TEST(ucb_v_example)
{
    struct bandit bandit = {0};
    const unsigned history[][2] = {{0, 4}, {0, 0}, {0, 2}, {0, 6}, {1, 5}, {1, 0}, {2, 3}};
    for (size_t i = 0; i < COUNT_OF(history); i++)
        bandit_reward(&bandit, history[i][0], history[i][1]);
    const struct {
        double bounds[3];
        unsigned pick, reward;
    } rows[] = {
        {{6.665056, 8.906262, 8.837730}, 1, 0},
        {{6.839626, 6.521290, 9.238325}, 2, 1},
        {{6.991647, 6.716586, 6.778141}, 0, 0},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        for (unsigned arm = 0; arm < 3; arm++)
            assert_near(bandit_bound(&bandit, arm), rows[i].bounds[arm]);
        assert_int_equal(bandit_choose(&bandit, 7), rows[i].pick);
        bandit_reward(&bandit, rows[i].pick, rows[i].reward);
    }
    bandit_discount(&bandit, 0.5);
    assert_near(bandit.pulls, 5);
    assert_near(bandit.arms[0].squares, 28);
}

TEST(arms_without_rewards_rotate)
{
    struct bandit bandit = {0};
    for (unsigned pull = 0; pull < 3 * PROPERTY_COUNT; pull++) {
        if (pull == PROPERTY_COUNT)
            assert_near(bandit_bound(&bandit, 16), 8.499640);
        assert_int_equal(bandit_choose(&bandit, ALL_ARMS), pull % PROPERTY_COUNT);
        bandit_reward(&bandit, pull % PROPERTY_COUNT, 0);
    }
    assert_int_equal(bandit_choose(&bandit, 1 << 9 | 1 << 12), 9);
}

TEST(a_rich_arm_keeps_the_lead_for_long)
{
    struct bandit bandit = {0};
    for (unsigned arm = 0; arm < PROPERTY_COUNT; arm++)
        bandit_reward(&bandit, arm, arm ? 0 : 30);
    while (bandit_choose(&bandit, ALL_ARMS) == 0)
        bandit_reward(&bandit, 0, 30);
    assert_near(bandit.pulls, 22037);
}

TEST(plateau_is_a_twentieth_of_the_peak)
{
    struct plateau plateau = {0};
    const uint64_t windows[] = {400, 900, 46, 45, 2000};
    for (size_t i = 0; i < COUNT_OF(windows); i++) {
        plateau_close_window(&plateau, windows[i]);
        assert_int_equal(plateau.reached, i >= 3);
    }
}

TEST(energy_table)
{
    const struct {
        struct energy_factors factors;
        double score;
    } rows[] = {
        {{1, 1, 1, 9}, 100},   {{11, 1, 1, 9}, 10},      {{5, 1, 1, 9}, 25},
        {{3, 1, 1, 9}, 50},    {{1.5, 1, 1, 9}, 75},     {{0.2, 1, 1, 9}, 300},
        {{0.3, 1, 1, 9}, 200}, {{0.4, 1, 1, 9}, 150},    {{1, 4, 1, 9}, 300},
        {{1, 3, 1, 9}, 200},   {{1, 1.5, 1, 9}, 150},    {{1, 0.3, 1, 9}, 25},
        {{1, 0.4, 1, 9}, 50},  {{1, 0.6, 1, 9}, 75},     {{1, 1, 4, 9}, 200},
        {{1, 1, 7, 9}, 400},   {{1, 1, 8, 99}, 300},     {{1, 1, 14, 99}, 400},
        {{1, 1, 26, 99}, 500}, {{0.1, 4, 30, 30}, 3200},
    };
    uint32_t late = 0;
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_near(energy_score(rows[i].factors, &late), rows[i].score);
    late = 5;
    assert_near(energy_score(rows[0].factors, &late), 400);
    assert_near(energy_score(rows[0].factors, &late), 200);
    assert_near(energy_score(rows[0].factors, &late), 100);
    assert_int_equal(energy_mutants(400, 15), 1024 + 15 * 128);
    assert_int_equal(energy_mutants(2.5, 5), 16 + 5 * 16);
}

TEST(skip_rule)
{
    assert_near(energy_skip_chance((struct skip_factors){true, false, true, 50, 0}), 0);
    assert_near(energy_skip_chance((struct skip_factors){true, true, true, 50, 0}), 0.99);
    assert_near(energy_skip_chance((struct skip_factors){true, true, false, 50, 0}), 0);
    assert_near(energy_skip_chance((struct skip_factors){false, false, false, 10, 0}), 0);
    assert_near(energy_skip_chance((struct skip_factors){false, false, false, 50, 0}), 0.95);
    assert_near(energy_skip_chance((struct skip_factors){false, false, false, 50, 1}), 0.75);
    assert_near(energy_skip_chance((struct skip_factors){false, true, false, 50, 1}), 0.95);
}

TEST(favoured_seeds_are_the_cheapest_cover)
{
    const uint32_t edges[][2] = {{1, 70}, {1, 70}, {70, 900}, {1, 900}};
    const size_t sizes[] = {50, 10, 30, 40};
    struct seed seeds[4] = {0};
    struct cover cover = {0};
    for (uint32_t id = 0; id < 4; id++) {
        struct seed_facts facts = {.ns = 100, .size = sizes[id], .edges = {edges[id], 2}};
        seed_init(&seeds[id], &facts, 1);
        assert_int_equal(cover_claim(&cover, id, &seeds[id], facts.edges, SEED_NONE), id % 2 == 0);
    }
    cover_rebuild(&cover, seeds);
    for (uint32_t id = 0; id < 4; id++) {
        assert_int_equal(seeds[id].favoured, id == 1 || id == 2);
        seed_clear(&seeds[id]);
    }
    cover_free(&cover);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(queue_capacity_is_a_clamped_share),
        cmocka_unit_test(queues_sort_by_value_then_id),
        cmocka_unit_test(no_seed_outside_a_queue_beats_one_inside),
        cmocka_unit_test(top_three_includes_ties),
        cmocka_unit_test(replacement_scores),
        cmocka_unit_test(ucb_v_example),
        cmocka_unit_test(arms_without_rewards_rotate),
        cmocka_unit_test(a_rich_arm_keeps_the_lead_for_long),
        cmocka_unit_test(plateau_is_a_twentieth_of_the_peak),
        cmocka_unit_test(energy_table),
        cmocka_unit_test(skip_rule),
        cmocka_unit_test(favoured_seeds_are_the_cheapest_cover),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
