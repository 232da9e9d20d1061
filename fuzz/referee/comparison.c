#include "fuzz/referee/comparison.h"

#include "fuzz/run/chances.h"
#include "util/alloc.h"
#include "util/clock.h"

#define PLAIN_RUNS 4 /* that have to agree */
/* A run may leave something behind that only the next one sees. */
#define RUNS_IN_A_ROW 2
/* Under so many other values a difference has to stay, to be put down to the clock's rate. */
#define CONTROLS     12
#define CONTROL_STEP 3000017 /* seconds between their dates; it changes every field of a date */
/* The fuzzer's run counts as stuck after this many times the plain run's time, and a margin. */
#define SLOWDOWN  50
#define MARGIN_NS (200 * NS_PER_MS)

struct hearing {
    struct executor *executor;
    const struct executor_options *options;
    struct bytes input;
    struct error *error;
};

static int run_plain(const struct hearing *hearing, uint64_t chance, bool perturbed,
                     struct reference *reference)
{
    return reference_run(reference, hearing->options, executor_point(hearing->executor), chance,
                         perturbed, hearing->input, hearing->error);
}

/* Note the fuzzer's run that is least like `plain`. Returns 1 if it was given too little time. */
static int run_fuzzed(const struct hearing *hearing, const struct reference *plain,
                      struct comparison *comparison)
{
    uint64_t fair_ns = plain->result.ns * SLOWDOWN + MARGIN_NS;
    executor_set_timeout(hearing->executor, MIN(fair_ns, hearing->options->timeout_ns));
    comparison->likeness = ALIKE_IN_ALL;
    for (int i = 0; i < RUNS_IN_A_ROW && comparison->likeness > ALIKE_IN_NOTHING; i++) {
        struct run_result run;
        int code = executor_run(hearing->executor, hearing->input, RUN_HASH_OUTPUT, &run, NULL,
                                hearing->error);
        if (code)
            return code;
        enum likeness likeness = reference_likeness(plain, &run);
        if (likeness <= comparison->likeness) {
            comparison->likeness = likeness;
            comparison->fuzzed = run;
        }
    }
    return comparison->fuzzed.outcome == OUTCOME_TIMEOUT && fair_ns > hearing->options->timeout_ns;
}

/* A plain run that a wrapper has cut short tells only that the command ends. */
static int check_end(const struct hearing *hearing, struct comparison *comparison)
{
    struct run_result run;
    executor_set_timeout(hearing->executor, hearing->options->timeout_ns);
    int code = executor_run(hearing->executor, hearing->input, 0, &run, NULL, hearing->error);
    comparison->needs_reader = !code && run.outcome == OUTCOME_TIMEOUT;
    return code;
}

/* Compare with plain runs under `chance`. `*steady` is lowered to what they agree on. */
static int compare_under(const struct hearing *hearing, uint64_t chance, enum likeness *steady,
                         struct comparison *comparison)
{
    struct reference first, plain;
    *comparison = (struct comparison){0};
    for (int round = 0; round < PLAIN_RUNS; round++) {
        int code = run_plain(hearing, chance, round % 2, &plain);
        if (code)
            return code;
        if (!round)
            first = plain;
        comparison->plain = first.result;
        comparison->started_programs = first.started_programs;
        comparison->plain_crashed |= plain.result.outcome == OUTCOME_CRASH;
        *steady = MIN(MIN(*steady, plain.tells), reference_likeness(&first, &plain.result));
        if (comparison->likeness < *steady && (code = run_fuzzed(hearing, &first, comparison)))
            return MIN(code, 0);
        if (comparison->likeness >= *steady) {
            comparison->likeness = *steady;
            return plain.lost_reader ? check_end(hearing, comparison) : 0;
        }
    }
    comparison->differs = true;
    return 0;
}

/* Returns 1 if a run under some other value is unlike `run` in what is `wanted`. */
static int depends_on_value(const struct hearing *hearing, const struct run_result *run,
                            enum likeness wanted)
{
    struct rng rng = {0};
    for (uint32_t i = 0; i < CONTROLS; i++) {
        struct reference control;
        uint64_t other = chances_draw(&rng) - chance_make(i * CONTROL_STEP, 0, 0);
        int code = run_plain(hearing, other, false, &control);
        if (code || reference_likeness(&control, run) < wanted)
            return code ? code : 1;
    }
    return 0;
}

/* Numbers, and the units of numbers that vary, may be timings. Those always follow the rate. */
static bool may_be_the_rate(const struct comparison *real, enum likeness steady)
{
    return real->differs && (real->likeness == ALIKE_IN_NOTHING ||
                             (real->likeness == ALIKE_IN_ENDING && steady == ALIKE_IN_ALL));
}

int comparison_make(struct comparison *comparison, struct executor *executor,
                    const struct executor_options *options, enum likeness wanted,
                    struct bytes input, struct error *error)
{
    const struct hearing hearing = {executor, options, input, error};
    uint64_t chance = executor_chance(executor);
    enum likeness steady = wanted;
    int code = compare_under(&hearing, CHANCE_REAL, &steady, comparison);
    bool ran_away =
        comparison->plain.outcome == OUTCOME_TIMEOUT || comparison->plain.outcome == OUTCOME_LIMIT;
    if (code || chance == CHANCE_REAL || ran_away || comparison->needs_reader ||
        comparison->likeness == wanted)
        return code;

    struct comparison real = *comparison;
    code = compare_under(&hearing, chance, &wanted, comparison);
    comparison->plain_crashed = real.plain_crashed;
    if (code || comparison->differs || comparison->likeness <= real.likeness ||
        !may_be_the_rate(&real, steady))
        return code;
    int explained = depends_on_value(&hearing, &comparison->fuzzed, real.likeness + 1);
    if (!explained)
        *comparison = real;
    return MIN(explained, 0);
}

static char *describe_ending(const struct run_result *run)
{
    static const char *const words[OUTCOME_COUNT] = {
        [OUTCOME_CRASH] = "crashes",
        [OUTCOME_TIMEOUT] = "hangs",
        [OUTCOME_LIMIT] = "passes a limit",
    };
    return run->outcome == OUTCOME_EXIT ? alloc_format("exits with %d", run->status)
                                        : alloc_format("%s", words[run->outcome]);
}

char *comparison_describe(const struct comparison *comparison)
{
    if (comparison->likeness > ALIKE_IN_NOTHING)
        return alloc_format("the target writes other %s in the fuzzer than on its own",
                            comparison->likeness == ALIKE_IN_WORDS ? "numbers" : "output");
    AUTO_FREE char *fuzzed = describe_ending(&comparison->fuzzed);
    AUTO_FREE char *plain = describe_ending(&comparison->plain);
    return alloc_format("the target %s in the fuzzer, but %s on its own", fuzzed, plain);
}
