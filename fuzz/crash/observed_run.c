#include "fuzz/crash/observed_run.h"

#include <errno.h>

#include "fuzz/crash/inspection.h"
#include "fuzz/crash/spin.h"
#include "util/alloc.h"
#include "util/clock.h"

/* For a run on its way to a limit, whose system calls are traced. */
#define GROWING_NS (10 * NS_PER_SECOND)

/* A limit is explained so only if following its growth has shown nothing. */
static bool needs_probe(const struct crash *crash, const struct crash_setup *setup, struct how how)
{
    if (!setup->explains_runaways || how.allocator || how.follower || crash_has_cause(crash))
        return false;
    return crash->result.outcome == (how.follows_growth ? OUTCOME_LIMIT : OUTCOME_TIMEOUT);
}

int observed_run(struct crash **crash, const struct crash_setup *setup, struct how how,
                 struct bytes input, struct error *error)
{
    struct target target = *setup->target;
    target.allocator = how.allocator;
    target.symbolizes = how.symbolizes;
    target.show_output &= !how.allocator && !how.symbolizes && !how.follower;
    struct inspection inspection;
    inspection_start(&inspection, setup->program, !how.allocator && !how.follower);
    inspection.panics.packed_entry = how.packed_entry;
    struct plain_options options = {.target = &target,
                                    .timeout_ns = setup->timeout_ns,
                                    .stop = setup->stop,
                                    .chance = how.chance,
                                    .point = how.chance == CHANCE_REAL ? NULL : setup->point,
                                    .observer = &inspection.observer};
    AUTO_FREE struct plain *plain = alloc_resize(NULL, 1, sizeof *plain);
    if (how.follows_growth) {
        inspection_follow_growth(&inspection, plain);
        options.timeout_ns = MAX(2 * options.timeout_ns, GROWING_NS);
    }
    if (how.follower)
        inspection_add_follower(&inspection, how.follower, plain);
    *crash = NULL;
    uint64_t left_ns = setup->until_ns - MIN(setup->until_ns - 1, clock_ns());
    bool is_cut_short = setup->until_ns && left_ns < options.timeout_ns;
    if (is_cut_short)
        options.timeout_ns = left_ns;
    int code = plain_start(plain, &options, input, error);
    if (!code && !(code = plain_wait(plain, error))) {
        *crash = alloc_zeroed(1, sizeof **crash);
        inspection_record(&inspection, plain, *crash);
        (*crash)->chance = how.chance;
        if (how.follower)
            follower_finish(how.follower, *crash, plain->errors);
    }
    if (!code && is_cut_short && (*crash)->result.outcome == OUTCOME_TIMEOUT)
        code = error_set(error, -EINTR, "out of time");
    if (!code && needs_probe(*crash, setup, how))
        (*crash)->grows = spin_explain(*crash, plain, setup->program);
    plain_stop(plain);
    inspection_stop(&inspection);
    if (code || how.packed_entry || !inspection.packed_entry)
        return code;
    crash_free(*crash);
    how.packed_entry = inspection.packed_entry;
    return observed_run(crash, setup, how, input, error);
}
