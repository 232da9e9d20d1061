#include "fuzz/referee/strays.h"

#include <errno.h>

#include "forkserver/route.h"
#include "fuzz/run/run_files.h"
#include "util/alloc.h"
#include "util/clock.h"

#define PICKING_NS (2 * NS_PER_SECOND)

int strays_check(struct rig *rig, struct bytes input, const struct mode **mode,
                 const struct notes *notes, struct error *error)
{
    const struct snapshot_point *present = executor_point(rig->tracing.executor);
    struct snapshot_search search = {&rig->target, snapshot_sample(input), rig->options.timeout_ns,
                                     rig->options.stop};
    struct snapshot_point needed;
    *mode = NULL;
    int code = present->route->find_point(&needed, &search, error);
    if (code)
        return code == -EINTR ? code : 0;

    wrapper_set_join(&rig->target.parsers, &present->parsers);
    if (needed.depth < present->depth)
        *mode = mode_in_first_process(rig->mode);
    if (*mode)
        notes_say(notes,
                  "for some inputs the command runs more than %s. To cover that, each input "
                  "now runs %s (mode %s)",
                  present->image, (*mode)->how, (*mode)->name);
    if (wrapper_set_join(&rig->target.parsers, &needed.parsers) && !*mode)
        *mode = rig->mode;
    return 0;
}

const struct mode *strays_include_reader(const struct rig *rig, const struct notes *notes)
{
    const struct mode *mode = mode_in_first_process(rig->mode);
    if (mode)
        notes_say(notes,
                  "for some inputs %s ends only when its output is no longer read. To match that, "
                  "each input now runs %s (mode %s)",
                  executor_point(rig->tracing.executor)->image, mode->how, mode->name);
    return mode;
}

struct picking {
    ARRAY(struct bytes) inputs; /* owned */
    uint64_t end_ns;
    bool seen[256];
};

static int pick(void *context, const struct listed_input *file, struct bytes input,
                const struct run_result *result, struct error *error)
{
    (void)file, (void)error;
    struct picking *picking = context;
    bool *seen = &picking->seen[(uint8_t)result->status];
    if (result->outcome == OUTCOME_EXIT && !*seen) {
        *seen = true;
        array_push(&picking->inputs,
                   (struct bytes){alloc_copy(input.data, input.size), input.size});
    }
    return clock_ns() > picking->end_ns;
}

int strays_check_files(struct rig *rig, const input_list *files, const struct notes *notes,
                       struct error *error)
{
    struct executor *executor = rig->tracing.executor;
    if (!executor_point(executor)->is_wrapped || files->count < 2)
        return 0;
    struct picking picking = {.end_ns = clock_ns() + PICKING_NS};
    uint64_t chance = executor_chance(executor);
    int code =
        run_files(executor, files->items, files->count, pick, &picking, &(struct notes){0}, error);
    code = MIN(code, 0);
    executor_set_chance(executor, chance);
    array_each (input, &picking.inputs) {
        const struct mode *needed = NULL;
        if (!code)
            code = strays_check(rig, *input, &needed, notes, error);
        if (needed)
            code = rig_move(rig, needed, error);
        free((void *)input->data);
    }
    array_free(&picking.inputs);
    return code;
}
