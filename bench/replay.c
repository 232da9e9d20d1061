/* Runs inputs through the executor alone, for the benchmarks and for tests of outcomes.
 *
 *     replay native|soft|comparisons|checks auto|fork ROUNDS TIMEOUT_MS INPUT... -- PROGRAM...
 *
 * Prints a line of JSON for each run. `wall_ns` includes the reset, and `ns` does not. The
 * variable CHANCE may hold a chance value, in hex, and LINGERS, if it is not empty, says that the
 * program never exits. With BATCH, the inputs run in batches, and there is a line for each round.
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "forkserver/executor.h"
#include "soft/soft.h"
#include "util/clock.h"
#include "util/file.h"

enum {
    FIRST_INPUT = 5,
};

static struct bytes read_input(const char *path)
{
    struct error error;
    char *data;
    size_t size;
    if (file_read(path, INPUT_LIMIT, &data, &size, &error) < 0)
        errx(1, "%s", error.message);
    return (struct bytes){(const uint8_t *)data, size};
}

static void print_suspects(struct suspects suspects)
{
    static const char *const kinds[SUSPECT_KIND_COUNT] = {
        "overflow", "underflow", "freed", "double-free", "invalid-free", "stack", "global"};
    printf(", \"suspects\": [");
    for (size_t i = 0; i < suspects.count; i++)
        printf("%s\"%s %s\"", i ? ", " : "", kinds[suspects.items[i].kind],
               suspects.items[i].writes ? "write" : "read");
    putchar(']');
}

/* `checker` is NULL unless memory is checked. */
static void run(struct executor *executor, struct tracer *checker, struct bytes input)
{
    static const char *const outcomes[OUTCOME_COUNT] = {"exit", "crash", "timeout", "limit"};
    struct error error;
    struct run_result result;
    uint64_t start = clock_ns();
    if (executor_run(executor, input, 0, &result, NULL, &error) < 0)
        errx(1, "%s", error.message);
    uint64_t wall_ns = clock_ns() - start;
    printf("{\"outcome\": \"%s\", \"status\": %d, \"checksum\": %" PRIu64 ", \"ns\": %" PRIu64
           ", \"wall_ns\": %" PRIu64 ", \"workers\": %" PRIu64,
           outcomes[result.outcome], result.status, result.checksum, result.ns, wall_ns,
           executor_status(executor).workers);
    if (checker)
        print_suspects(soft_take_suspects(checker));
    puts("}");
}

static void run_batches(struct executor *executor, const struct bytes *inputs, int count)
{
    struct error error;
    struct run_result results[EXECUTOR_BATCH_LIMIT];
    uint64_t start = clock_ns();
    for (int done = 0, ran; done < count; done += ran) {
        executor_batch_fill(executor, inputs + done, (size_t)(count - done));
        if ((ran = executor_batch_run(executor, results, &error)) < 0)
            errx(1, "%s", error.message);
    }
    printf("{\"wall_ns\": %" PRIu64 ", \"workers\": %" PRIu64 "}\n", clock_ns() - start,
           executor_status(executor).workers);
}

int main(int argc, char **argv)
{
    int end = FIRST_INPUT;
    while (end < argc && strcmp(argv[end], "--") != 0)
        end++;
    if (end == FIRST_INPUT || end + 1 >= argc)
        errx(1, "usage: replay MODE auto|fork ROUNDS TIMEOUT_MS INPUT... -- PROGRAM...");
    int count = end - FIRST_INPUT;
    struct bytes *inputs = calloc(count, sizeof *inputs);
    for (int i = 0; i < count; i++)
        inputs[i] = read_input(argv[FIRST_INPUT + i]);

    const char *chance = getenv("CHANCE");
    const char *lingers = getenv("LINGERS");
    bool checks = strcmp(argv[1], "checks") == 0;
    struct program *program = program_create(NULL);
    struct executor_options options = {
        .target = &(struct target){.argv = (const char *const *)argv + end + 1,
                                   .lingers = lingers && *lingers,
                                   .allocator = checks ? ALLOCATOR_SHADOW : ALLOCATOR_OWN},
        .program = program,
        .tracer = strcmp(argv[1], "soft") == 0          ? soft_edge_tracer(program)
                  : strcmp(argv[1], "comparisons") == 0 ? soft_comparison_tracer(program)
                  : checks ? soft_check_tracer(program, CHECKS_OF_ACCESSES)
                           : NULL,
        .reset = strcmp(argv[2], "fork") == 0 ? RESET_FORK : RESET_AUTO,
        .sample = inputs[0],
        .timeout_ns = strtoull(argv[4], NULL, 10) * NS_PER_MS,
        .chance = chance ? strtoull(chance, NULL, 16) : chance_make(time(NULL), 0, 0),
    };
    struct error error;
    struct executor *executor;
    if (executor_open(&executor, &options, &error) < 0)
        errx(1, "%s", error.message);
    for (long rounds = strtol(argv[3], NULL, 10); rounds > 0; rounds--) {
        if (getenv("BATCH"))
            run_batches(executor, inputs, count);
        else
            for (int i = 0; i < count; i++)
                run(executor, checks ? options.tracer : NULL, inputs[i]);
    }
    executor_close(executor);
    free(inputs);
    return 0;
}
