#include "fuzz/start_up.h"

#include "forkserver/route.h"
#include "fuzz/run/chances.h"
#include "fuzz/store/edge_file.h"
#include "util/alloc.h"
#include "util/file.h"

/* The measurement costs about as much as four of the target's starts. */
#define STARTS_WAITED 20
#define LEAST_WAIT_NS NS_PER_SECOND

const struct mode *start_up_mode(void)
{
    static const struct mode mode = {"program-start", "", .forks = true,
                                     .snapshot = SNAPSHOT_READER_START};
    return &mode;
}

void start_up_open(struct start_up *start_up)
{
    edge_file_remove_start_up(start_up->output->directory);
    start_up->due_ns = clock_ns() + MAX(STARTS_WAITED * start_up->rig->start_ns, LEAST_WAIT_NS);
}

static void store_hits(const char *directory, const struct program *program, struct hits hits)
{
    size_t count = program_edge_count(program);
    AUTO_FREE uint32_t *inputs = alloc_zeroed(count + 1, sizeof *inputs);
    for (size_t i = 0; i < hits.count; i++)
        inputs[hits.items[i].id] = 1;
    edge_file_write_start_up(directory, program, inputs, count, &(struct error){0});
}

static void store_run(const struct start_up *start_up, const struct listed_input *file)
{
    struct error error;
    AUTO_FREE char *data = NULL;
    size_t size;
    if (file_read(file->path, INPUT_LIMIT, &data, &size, &error))
        return;
    const struct rig *campaign = start_up->rig;
    struct rig rig = {campaign->target, campaign->options, campaign->modules, TRACER_SOFT,
                      start_up_mode()};
    rig.options.chance = chances_for_input(campaign->tracing.executor, file->chance);
    rig.options.timeout_ns += START_SECONDS * NS_PER_SECOND;
    struct run_result result;
    struct hits hits;
    if (rig_open(&rig, &(struct notes){0}, &error) == 0 &&
        executor_run(rig.tracing.executor, (struct bytes){(uint8_t *)data, size}, 0, &result, &hits,
                     &error) == 0 &&
        result.outcome != OUTCOME_TIMEOUT)
        store_hits(start_up->output->directory, rig.options.program, hits);
    rig_close(&rig);
}

void start_up_store_if_due(struct start_up *start_up)
{
    if (clock_ns() < start_up->due_ns)
        return;
    start_up->due_ns = UINT64_MAX;
    TIME_SCOPE(start_up->account, ACTIVITY_CALIBRATION);
    input_list queue = {0};
    listing_inputs(&queue, start_up->output->shelves[SHELF_QUEUE].directory, NULL,
                   &(struct notes){0}, &(struct error){0});
    if (queue.count)
        store_run(start_up, queue.items);
    listing_free_inputs(&queue);
}
