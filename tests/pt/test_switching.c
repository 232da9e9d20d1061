/* Whole campaigns on `sh -n` under `auto`, on a machine whose Intel PT is the emulator. The races
 * are run, and then given their times; and no review has to wait for the clock. */
#include <stdio.h>
#include <stdlib.h>

#include "fuzz/campaign.h"
#include "fuzz/run/emulated.h"
#include "fuzz/run/tracer_review.h"
#include "pt/capture.h"
#include "tests/support/remove_tree.h"
#include "tests/support/unit.h"
#include "util/alloc.h"
#include "util/clock.h"

#define SOFT_NS 10000

__typeof__(pmu_read) __wrap_pmu_read;
__typeof__(capture_create) __wrap_capture_create;
__typeof__(pt_tracer) __real_pt_tracer, __wrap_pt_tracer;
__typeof__(pt_stats) __real_pt_stats, __wrap_pt_stats;
__typeof__(pt_resize_buffer) __real_pt_resize_buffer, __wrap_pt_resize_buffer;
__typeof__(race_run) __real_race_run, __wrap_race_run;
__typeof__(tracer_review_if_due) __real_tracer_review_if_due, __wrap_tracer_review_if_due;

struct pairing {
    struct tracer *outer, *inner;
};

/* The wrapped functions have no room for a context. */
static struct world {
    ARRAY(struct pairing) tracers;
    const uint64_t *pt_ns; /* of each race to come; the campaign stops at 0 */
    bool races_again, loses;
    volatile sig_atomic_t stop;
    char tracers_said[256]; /* the start of each note on them */
} world;

int __wrap_pmu_read(struct pmu *pmu, const char *directory, struct error *error)
{
    (void)pmu, (void)directory, (void)error;
    return 0;
}

struct source *__wrap_capture_create(const struct pmu *pmu)
{
    (void)pmu;
    return NULL;
}

struct tracer *__wrap_pt_tracer(struct program *program, struct source *source)
{
    if (source)
        return __real_pt_tracer(program, source);
    struct noise noise = noise_typical();
    noise.overflow = world.loses ? 100 : 0;
    struct pairing pairing;
    pairing.outer = emulated_tracer(program, noise, &pairing.inner);
    array_push(&world.tracers, pairing);
    return pairing.outer;
}

static struct tracer *inner_of(const struct tracer *outer)
{
    const struct pairing *pairing = world.tracers.items + world.tracers.count - 1;
    while (pairing->outer != outer)
        pairing--;
    return pairing->inner;
}

struct pt_stats __wrap_pt_stats(const struct tracer *tracer)
{
    return __real_pt_stats(inner_of(tracer));
}

void __wrap_pt_resize_buffer(struct tracer *tracer, size_t size)
{
    __real_pt_resize_buffer(inner_of(tracer), size);
}

int __wrap_race_run(struct race *race, struct executor *pt, struct executor *soft,
                    const input_list *files, struct bytes sample, struct error *error)
{
    assert_int_equal(__real_race_run(race, pt, soft, files, sample, error), 0);
    assert_true(race->pt_ns > race->soft_ns && race->soft_ns > 0);
    assert_in_range(race->inputs, 1, MAX(files->count, 1));
    race->pt_ns = *world.pt_ns++;
    race->soft_ns = SOFT_NS;
    world.loses = !world.races_again;
    return 0;
}

int __wrap_tracer_review_if_due(struct tracer_review *review, struct error *error)
{
    world.stop = !*world.pt_ns && review->tracing->choice == TRACER_SOFT;
    review->losses.since_ns = 0;
    review->entries_then = 1;
    review->not_before_ns = world.races_again && *world.pt_ns ? 0 : UINT64_MAX;
    return __real_tracer_review_if_due(review, error);
}

static void hear(void *context, const char *line)
{
    (void)context;
    size_t used = strlen(world.tracers_said);
    if (strstr(line, "Intel PT"))
        snprintf(world.tracers_said + used, sizeof world.tracers_said - used, "%.*s",
                 (int)strcspn(line, "(") + 1, line);
}

static void ignore_progress(void *context, const char *label, uint64_t done, uint64_t total)
{
    (void)context, (void)label, (void)done, (void)total;
}

static void ignore_update(void *context, const struct stats *stats)
{
    (void)context, (void)stats;
}

/* Returns its figures. */
static struct stats run_campaign(const uint64_t *pt_ns, bool races_again)
{
    world = (struct world){.pt_ns = pt_ns, .races_again = races_again};
    char root[] = "/dev/shm/slime-switching-XXXXXX";
    assert_non_null(mkdtemp(root));
    struct target target = {.argv = (const char *const[]){"/bin/sh", "-n", "@@", NULL}};
    struct campaign_options options = {&target,
                                       .tracer = TRACER_AUTO,
                                       .timeout_ns = 60 * NS_PER_SECOND,
                                       .root = root,
                                       .name = "default",
                                       .command_line = "",
                                       .min_size = 1,
                                       .max_size = 64,
                                       .sched = sched_settings_for(PROFILE_FAST),
                                       .no_trim = true,
                                       .no_solver = true,
                                       .limits.seconds = 60,
                                       .stop = &world.stop,
                                       .notes.say = hear,
                                       .observer = {ignore_progress, ignore_update}};
    options.sched.visit = (struct span){.executions = 32};
    enum campaign_ending ending;
    struct error error;
    struct stats stats = {0};
    AUTO_FREE char *directory = alloc_format("%s/default", root);
    if (campaign_run(&options, &ending, &error) || stats_read(&stats, directory, &error))
        fail_msg("%s", error.message);
    assert_int_equal(ending, ENDING_SIGNAL);
    array_free(&world.tracers);
    file_remove_tree(root);
    return stats;
}

TEST(a_campaign_follows_the_faster_tracer)
{
    /* To go back to PT takes a second race, with the self-check. */
    static const uint64_t pt_ns[] = {2 * SOFT_NS, SOFT_NS / 2, SOFT_NS / 2, 2 * SOFT_NS, 0};
    struct stats stats = run_campaign(pt_ns, true);
    assert_string_equal(world.tracers_said, "using the software tracer (changing to Intel PT ("
                                            "using Intel PT (changing to the software tracer (");
    assert_string_equal(stats.tracer, "soft");
    assert_int_equal(stats.pt_losses, 0);
}

TEST(a_campaign_leaves_pt_when_losses_persist)
{
    static const uint64_t pt_ns[] = {SOFT_NS, 0};
    struct stats stats = run_campaign(pt_ns, false);
    assert_string_equal(world.tracers_said, "using Intel PT (changing to the software tracer (");
    assert_string_equal(stats.tracer, "soft");
    assert_true(stats.pt_losses > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_campaign_follows_the_faster_tracer),
        cmocka_unit_test(a_campaign_leaves_pt_when_losses_persist),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
