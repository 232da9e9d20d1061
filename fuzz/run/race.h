/* race.h: times Intel PT against the software tracer, and says which to take. */
#pragma once
#include "forkserver/executor.h"
#include "fuzz/store/listing.h"

struct race {
    size_t inputs;
    uint64_t pt_ns, soft_ns;    /* for a run */
    uint64_t pt_runs, pt_lossy; /* the second lost some of their trace */
};

/* Run `inputs` in turn, in batches, for at least `ns`, and give the mean time of a run. */
int race_pace(struct executor *executor, const struct bytes *inputs, size_t count, uint64_t ns,
              uint64_t *run_ns, struct error *error);

/* Fill in the inputs and the times: on some of `files`, or on `sample` if none can be read. */
int race_run(struct race *race, struct executor *pt, struct executor *soft, const input_list *files,
             struct bytes sample, struct error *error);

/* Whether a campaign would miss too much with such losses. */
bool race_loses_too_much(uint64_t runs, uint64_t lossy);

struct race_verdict {
    bool takes_pt;
    char reason[160];
};

/* PT wins unless it is clearly slower, or loses too much. Against a software tracer that is
 * `in_use` it has to be the faster, so that noise does not swap them back and forth. */
struct race_verdict race_judge(const struct race *race, bool soft_in_use);
