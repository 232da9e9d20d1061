/* The encoder, the decoder and libipt, on random programs whose edges are known. */
#include "pt/reference.h"
#include "pt/tokens.h"
#include "tests/pt/synthetic.h"
#include "tests/support/unit.h"
#include "util/alloc.h"

#define SEEDS  200
#define LENGTH 1500

__typeof__(tokens_best_reader) __real_tokens_best_reader, __wrap_tokens_best_reader;

static bool uses_sse;

/* Each test runs with the reader that all CPUs have, and with the best that this one has. */
tokens_read *__wrap_tokens_best_reader(void)
{
    return uses_sse ? tokens_read_sse : __real_tokens_best_reader();
}

struct trial {
    struct synthetic program;
    struct recording recording;
    struct decoder *decoder;
    struct counts *truth, *got, *reference;
    byte_list trace;
};

static int set_up(void **state)
{
    struct trial *trial = *state = alloc_zeroed(1, sizeof *trial);
    synthetic_init(&trial->program, 1);
    trial->decoder = decoder_create(&trial->program.image, &trial->recording, DECODER_MEMO_LIMIT);
    trial->truth = alloc_zeroed(3, sizeof *trial->truth);
    trial->got = trial->truth + 1;
    trial->reference = trial->truth + 2;
    return 0;
}

static int tear_down(void **state)
{
    struct trial *trial = *state;
    decoder_destroy(trial->decoder);
    synthetic_free(&trial->program);
    array_free(&trial->trace);
    free(trial->truth);
    free(trial);
    return 0;
}

static size_t edge_count(const struct trial *trial)
{
    return program_edge_count(trial->program.image.program);
}

static void record(struct trial *trial, struct noise noise, bool enters_generated)
{
    branch_list branches = {0};
    memset(trial->truth->count, 0, edge_count(trial) * sizeof(uint32_t));
    synthetic_run(&trial->program, &(struct rng){noise.seed}, LENGTH, enters_generated, &branches,
                  trial->truth);
    array_free(&trial->trace);
    trial->trace = synthetic_trace(&branches, &noise);
    trial->recording = (struct recording){noise.cpu, synthetic_filter(noise.filter_limit)};
    array_free(&branches);
}

/* On an exact copy, so that ASan sees any read past the end. */
static struct decoded decode(struct trial *trial, size_t size)
{
    AUTO_FREE uint8_t *copy = memcpy(alloc_zeroed(size, 1), trial->trace.items, size);
    memset(trial->got->count, 0, edge_count(trial) * sizeof(uint32_t));
    return decoder_run(trial->decoder, (struct bytes){copy, size}, trial->got);
}

static void assert_exact(const struct trial *trial, uint64_t seed)
{
    for (size_t id = 0; id < edge_count(trial); id++)
        if (trial->got->count[id] != trial->truth->count[id])
            fail_msg("seed %lu, edge %zu: %u, not %u", seed, id, trial->got->count[id],
                     trial->truth->count[id]);
}

static void assert_none_too_high(const struct trial *trial, uint64_t seed)
{
    for (size_t id = 0; id < edge_count(trial); id++)
        if (trial->got->count[id] > trial->truth->count[id])
            fail_msg("seed %lu: edge %zu is invented", seed, id);
}

/* By how much the counts differ from libipt's, or -1 if it met an error and skipped some. */
static long distance_to_libipt(struct trial *trial, size_t size)
{
    memset(trial->reference->count, 0, edge_count(trial) * sizeof(uint32_t));
    struct bytes trace = {trial->trace.items, size};
    if (reference_decode(&trial->program.image, &trial->recording, trace, trial->reference).errors)
        return -1;
    long distance = 0;
    for (size_t id = 0; id < edge_count(trial); id++)
        distance += labs((long)trial->got->count[id] - trial->reference->count[id]);
    return distance;
}

static void noise_changes_no_count(void **state)
{
    struct trial *trial = *state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct noise noise = noise_seeded(seed);
        record(trial, noise, false);
        struct decoded decoded = decode(trial, trial->trace.count);
        assert_exact(trial, seed);
        assert_int_equal(decoded.errors + decoded.overflows + decoded.unreadable, 0);
        assert_true(!decoded.by_libipt || recording_errata(&noise.cpu).bdm64);
        assert_int_equal(distance_to_libipt(trial, trial->trace.count), 0);
    }
}

static void a_second_pass_learns_nothing(void **state)
{
    struct trial *trial = *state;
    record(trial, noise_typical(), false);
    assert_true(decode(trial, trial->trace.count).misses > 0);
    assert_int_equal(decode(trial, trial->trace.count).misses, 0);
    assert_exact(trial, 0);
}

/* A phrase is learned when it comes a second time, and used from the third. */
static void known_phrases_are_exact_under_other_noise(void **state)
{
    struct trial *trial = *state;
    for (uint64_t seed = 0; seed < SEEDS / 10; seed++) {
        for (unsigned pass = 0; pass < 4; pass++) {
            struct noise noise = noise_typical();
            noise.seed = seed;
            noise.defers_tips = seed % 2;
            noise.alignment = pass;
            noise.wide_ip = pass % 3;
            record(trial, noise, false);
            struct decoded decoded = decode(trial, trial->trace.count);
            assert_exact(trial, seed);
            assert_true(pass < 3 || decoded.phrases > 0);
        }
        /* The branch at a cut is left out, wherever in a phrase it lies. */
        for (size_t pass = 0; pass < 3; pass++) {
            decode(trial, trial->trace.count / 2);
            assert_none_too_high(trial, seed);
            assert_true(distance_to_libipt(trial, trial->trace.count / 2) <= 1);
        }
    }
}

static void a_tiny_memo_is_still_exact(void **state)
{
    struct trial *trial = *state;
    decoder_destroy(trial->decoder);
    trial->decoder = decoder_create(&trial->program.image, &trial->recording, 50);
    for (uint64_t seed = 0; seed < 12; seed++) {
        record(trial, noise_seeded(seed), false);
        decode(trial, trial->trace.count);
        assert_exact(trial, seed);
    }
}

static void compressed_returns_go_to_libipt(void **state)
{
    struct trial *trial = *state;
    for (uint64_t seed = 0; seed < SEEDS / 5; seed++) {
        struct noise noise = noise_seeded(seed);
        noise.compresses_returns = true;
        record(trial, noise, false);
        struct decoded decoded = decode(trial, trial->trace.count);
        assert_true(decoded.by_libipt);
        assert_int_equal(decoded.errors, 0);
        assert_exact(trial, seed);
    }
}

static void overflows_invent_nothing(void **state)
{
    struct trial *trial = *state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct noise noise = noise_seeded(seed);
        noise.overflow = 60;
        record(trial, noise, false);
        assert_true(decode(trial, trial->trace.count).overflows > 0);
        assert_none_too_high(trial, seed);
        /* libipt does not always get over a dropped FUP. */
        long distance = distance_to_libipt(trial, trial->trace.count);
        if (distance && !(distance < 0 && recording_errata(&noise.cpu).skd010))
            fail_msg("seed %lu: %ld away from libipt", seed, distance);
    }
}

static void a_cut_trace_invents_nothing(void **state)
{
    struct trial *trial = *state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        record(trial, noise_seeded(seed), false);
        size_t size = rng_below(&(struct rng){seed}, trial->trace.count);
        decode(trial, size);
        assert_none_too_high(trial, seed);
        /* Whether the very last branch is known to have arrived depends on reading ahead. */
        assert_true(distance_to_libipt(trial, size) <= 1);
    }
}

static void generated_code_is_skipped(void **state)
{
    struct trial *trial = *state;
    for (int defers = 0; defers < 2; defers++) {
        for (uint64_t seed = 0; seed < SEEDS / 4; seed++) {
            struct noise noise = noise_seeded(seed);
            noise.defers_tips = defers;
            noise.transaction = 0;
            record(trial, noise, true);
            assert_true(decode(trial, trial->trace.count).unreadable > 0);
            if (defers)
                assert_none_too_high(trial, seed);
            else
                assert_exact(trial, seed);
        }
    }
}

static void damage_ends_in_time(void **state)
{
    struct trial *trial = *state;
    uint64_t errors = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct rng rng = {seed};
        record(trial, noise_seeded(seed), false);
        for (int i = 0; i < 3; i++)
            trial->trace.items[rng_below(&rng, trial->trace.count)] = (uint8_t)rng_next(&rng);
        errors += decode(trial, trial->trace.count).errors;
    }
    assert_true(errors > SEEDS / 2);
}

static void an_endless_jump_ends(void **state)
{
    struct trial *trial = *state;
    static const uint8_t code[] = {0x90, 0xeb, 0xfd};
    static const uint8_t trace[] = {0x31, 0x00, 0x10, 0x06}; /* TIP.PGE(0x1000), TNT */
    image_add_raw(&trial->program.image, (struct bytes){code, sizeof code}, 0x1000);
    struct bytes packets = {trace, sizeof trace};
    assert_int_equal(decoder_run(trial->decoder, packets, trial->got).errors, 1);
}

static void new_code_replaces_old(void **state)
{
    struct trial *trial = *state;
    static const uint8_t code[] = {0x90, 0x74, 0x00, 0x0f, 0x05}; /* nop, jz, syscall */
    static const uint8_t trace[] = {0x31, 0x00, 0x10, 0x06, 0x01};
    for (size_t skip = 0; skip < 2; skip++) {
        image_add_raw(&trial->program.image, (struct bytes){code + skip, sizeof code - skip},
                      0x1000);
        decoder_run(trial->decoder, (struct bytes){trace, sizeof trace}, trial->got);
        assert_int_equal(location_address(program_edge(trial->program.image.program, skip).branch),
                         0x1001 - skip);
        assert_int_equal(trial->got->count[skip], 1);
    }
}

/* TIP.PGD then has no IP, which libipt 2.0 cannot place. */
static void a_conditional_branch_may_leave_the_filter(void **state)
{
    struct trial *trial = *state;
    static const uint8_t code[] = {0x74, 0x7f, 0x0f, 0x05}; /* jz, syscall */
    uint64_t end = synthetic_filter(1).ranges[0].end;
    uint64_t at = end - sizeof code;
    image_add_raw(&trial->program.image, (struct bytes){code, sizeof code}, at);
    struct branch run[] = {{0, at, BRANCH_RESUME},
                           {at, at + 0x81, BRANCH_TAKEN},
                           {at + 0x81, at, BRANCH_JUMP},
                           {at, at + 2, BRANCH_NOT_TAKEN},
                           {at + 2, 0, BRANCH_SYSCALL}};
    struct noise noise = noise_typical();
    trial->trace = synthetic_trace(&(branch_list){run, COUNT_OF(run)}, &noise);
    assert_false(decode(trial, trial->trace.count).by_libipt);
    assert_int_equal(edge_count(trial), 1);
    assert_int_equal(trial->got->count[0], 1);
}

#define TRIAL(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TRIAL(noise_changes_no_count),
        TRIAL(a_second_pass_learns_nothing),
        TRIAL(known_phrases_are_exact_under_other_noise),
        TRIAL(a_tiny_memo_is_still_exact),
        TRIAL(compressed_returns_go_to_libipt),
        TRIAL(overflows_invent_nothing),
        TRIAL(a_cut_trace_invents_nothing),
        TRIAL(generated_code_is_skipped),
        TRIAL(damage_ends_in_time),
        TRIAL(an_endless_jump_ends),
        TRIAL(new_code_replaces_old),
        TRIAL(a_conditional_branch_may_leave_the_filter),
    };
    int failures = cmocka_run_group_tests_name("the best reader", tests, NULL, NULL);
    uses_sse = __real_tokens_best_reader() != tokens_read_sse;
    return failures + (uses_sse ? cmocka_run_group_tests_name("SSE", tests, NULL, NULL) : 0);
}
