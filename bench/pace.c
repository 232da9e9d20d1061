/* Times batches of inputs as native code with no tracer, and under the translator, in turns.
 *
 *     pace FOLDER PROGRAM [ARGUMENT]...
 *
 * Prints a line of JSON: for each side, the nanoseconds for a run with its reset, in its fastest
 * pass over the folder. */
#include <err.h>
#include <stdio.h>

#include "fuzz/run/race.h"
#include "soft/soft.h"
#include "util/alloc.h"
#include "util/clock.h"
#include "util/file.h"

#define ROUNDS   15
#define ROUND_NS (20 * NS_PER_MS)

static struct error error;

static void check(int status)
{
    if (status < 0)
        errx(1, "%s", error.message);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(1, "usage: pace FOLDER PROGRAM [ARGUMENT]...");
    input_list files = {0};
    check(listing_inputs(&files, argv[1], NULL, &(struct notes){0}, &error));
    if (!files.count)
        errx(1, "%s holds no input", argv[1]);
    AUTO_FREE struct bytes *inputs = alloc_zeroed(files.count, sizeof *inputs);
    for (size_t i = 0; i < files.count; i++)
        check(file_read(files.items[i].path, INPUT_LIMIT, (char **)&inputs[i].data, &inputs[i].size,
                        &error));

    struct target target = {.argv = (const char *const *)argv + 2};
    struct executor *sides[2];
    uint64_t least[2] = {UINT64_MAX, UINT64_MAX};
    for (size_t side = 0; side < COUNT_OF(sides); side++) {
        struct program *program = program_create(NULL);
        struct executor_options options = {&target,
                                           program,
                                           side ? soft_edge_tracer(program) : NULL,
                                           .sample = inputs[0],
                                           .timeout_ns = NS_PER_SECOND,
                                           .chance = chance_make(time(NULL), 0, 0)};
        check(executor_open(&sides[side], &options, &error));
    }
    for (size_t turn = 0; turn < ROUNDS * COUNT_OF(sides); turn++) {
        size_t side = turn % COUNT_OF(sides);
        uint64_t ns;
        check(race_pace(sides[side], inputs, files.count, ROUND_NS, &ns, &error));
        least[side] = MIN(least[side], ns);
    }
    printf("{\"inputs\": %zu, \"native_ns\": %lu, \"soft_ns\": %lu}\n", files.count, least[0],
           least[1]);
    executor_close(sides[0]);
    executor_close(sides[1]);
    return 0;
}
