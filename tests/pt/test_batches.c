/* Batches under the PT tracer: each input gets its own part of one trace. The target is `sh -n`. */
#include "forkserver/executor.h"
#include "fuzz/run/emulated.h"
#include "pt/pt.h"
#include "tests/support/unit.h"
#include "util/clock.h"

static const char *const scripts[] = {"a=1\n", "for a in b; do c; done\n", "a | b && c\n", "fi\n"};
#define BATCH 40

struct bench {
    struct target target;
    struct executor_options options;
    struct executor *executor;
    struct tracer *pt;
    struct run_result results[BATCH];
};

static struct bytes script(size_t index)
{
    return (struct bytes){(const uint8_t *)scripts[index], strlen(scripts[index])};
}

static void open_bench(struct bench *bench, struct noise noise)
{
    static const char *const command[] = {"/bin/sh", "-n", "@@", NULL};
    *bench = (struct bench){.target.argv = command};
    struct program *program = program_create(NULL);
    bench->options = (struct executor_options){
        &bench->target, program, emulated_tracer(program, noise, &bench->pt), .sample = script(0),
        .timeout_ns = 60 * NS_PER_SECOND};
    struct error error;
    if (executor_open(&bench->executor, &bench->options, &error) < 0)
        fail_msg("%s", error.message);
}

static void close_bench(struct bench *bench)
{
    executor_close(bench->executor);
    bench->options.tracer->destroy(bench->options.tracer);
    program_destroy(bench->options.program);
}

static struct run_result run_one(struct bench *bench, size_t index, struct hits *hits)
{
    struct run_result result;
    assert_int_equal(
        executor_run(bench->executor, script(index), 0, &result, hits, &(struct error){0}), 0);
    return result;
}

/* Job j runs script `j % kinds`. Returns how many runs the tracer has seen. */
static uint64_t run_batch(struct bench *bench, size_t kinds)
{
    uint64_t before = pt_stats(bench->pt).runs;
    for (size_t done = 0; done < BATCH;) {
        executor_batch_clear(bench->executor);
        for (size_t job = done; job < BATCH; job++) {
            struct bytes input = script(job % kinds);
            memcpy(executor_batch_buffer(bench->executor, input.size), input.data, input.size);
            executor_batch_add(bench->executor, input.size);
        }
        int ran = executor_batch_run(bench->executor, bench->results + done, &(struct error){0});
        assert_true(ran > 0);
        done += (size_t)ran;
    }
    return pt_stats(bench->pt).runs - before;
}

TEST(a_batch_gives_what_single_runs_give)
{
    /* With filters and without; and through libipt, as return compression makes it. */
    for (uint64_t seed = 0; seed < 8; seed++) {
        struct noise noise = noise_seeded(seed);
        noise.compresses_returns = seed >= 6;
        struct bench bench;
        open_bench(&bench, noise);
        assert_int_equal(run_batch(&bench, COUNT_OF(scripts)), BATCH);
        for (size_t job = 0; job < BATCH; job++)
            assert_int_equal(bench.results[job].checksum,
                             run_one(&bench, job % COUNT_OF(scripts), NULL).checksum);
        assert_int_not_equal(bench.results[0].checksum, bench.results[1].checksum);
        assert_int_equal(pt_stats(bench.pt).lossy, 0);
        assert_true(!noise.compresses_returns || pt_stats(bench.pt).by_libipt > 0);
        close_bench(&bench);
    }
}

TEST(overflows_move_no_edge_to_another_run_and_prove_no_difference)
{
    struct noise noise = noise_typical();
    noise.overflow = 100;
    struct bench bench;
    open_bench(&bench, noise);
    for (int i = 0; i < BATCH; i++) {
        struct hits hits;
        run_one(&bench, 0, &hits);
        for (size_t hit = 0; hit < hits.count; hit++)
            executor_seen(bench.executor, OUTCOME_EXIT)[hits.items[hit].id] = UINT8_MAX;
    }
    uint64_t lossy = pt_stats(bench.pt).lossy;
    assert_true(run_batch(&bench, 1) < BATCH * 3 / 2);
    assert_true(pt_stats(bench.pt).lossy - lossy > BATCH / 2);

    struct run_result whole = {.lossy = true};
    for (int tries = 0; whole.lossy && tries < 50 * BATCH; tries++)
        whole = run_one(&bench, 0, NULL);
    assert_false(whole.lossy);
    size_t other_checksums = 0;
    for (size_t job = 0; job < BATCH; job++) {
        other_checksums += bench.results[job].checksum != whole.checksum;
        assert_false(run_paths_differ(&whole, &bench.results[job]));
    }
    assert_true(other_checksums > 0);

    run_batch(&bench, 2);
    for (size_t job = 0; job < BATCH; job++)
        assert_int_equal(bench.results[job].novel, job % 2);
    close_bench(&bench);
}

TEST(a_batch_that_fills_the_buffer_loses_no_input)
{
    struct bench bench;
    open_bench(&bench, noise_typical());
    uint64_t checksums[] = {run_one(&bench, 0, NULL).checksum, run_one(&bench, 1, NULL).checksum};
    pt_resize_buffer(bench.pt, 512);
    run_batch(&bench, 2);
    for (size_t job = 0; job < BATCH; job++)
        assert_int_equal(bench.results[job].checksum, checksums[job % 2]);
    assert_true(pt_stats(bench.pt).truncated > 0 && pt_stats(bench.pt).buffer_size > 512);
    close_bench(&bench);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_batch_gives_what_single_runs_give),
        cmocka_unit_test(overflows_move_no_edge_to_another_run_and_prove_no_difference),
        cmocka_unit_test(a_batch_that_fills_the_buffer_loses_no_input),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
