/* streaks.h: runs a harness's mutants in streaks (forkserver/agent/streaks.h) for as long as no
 * call depends on those before it, and keeps the inputs of a crash that does. Once one has, a few
 * batches still run so as well, only to look for such crashes. */
#pragma once
#include "fuzz/intake/intake.h"
#include "fuzz/run/budget.h"
#include "util/array.h"
#include "util/table.h"

/* Set the fields above the gap, which are borrowed, and zero the rest. */
struct streaks {
    struct executor *executor;
    struct intake *intake;

    bool has_ended;
    struct budget searches;
    struct table sites; /* of the crashes in streaks that have been looked at */
    unsigned sequences;
    uint64_t runs;
    unsigned stray_timeouts; /* in a row */
    /* The inputs of the streak that the last batch has left open, end to end. */
    ARRAY(uint8_t) earlier;
    ARRAY(size_t) earlier_ends;
};

void streaks_free(struct streaks *streaks);

/* As executor_batch_run(). Each result that is new or a failure is that of a run after a reset.
 * `origin` is that of the batch's inputs. */
int streaks_run_batch(struct streaks *streaks, struct run_result *results,
                      const struct origin *origin, struct error *error);
