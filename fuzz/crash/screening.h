/* screening.h: the fast tier of the memory checks. It runs inputs under the translator's checks
 * (soft/suspect.h), on an executor of its own that is opened on first need. */
#pragma once
#include "forkserver/executor.h"
#include "soft/suspect.h"

struct screening;

/* `options` are copied, and their program and tracer are not used. */
struct screening *screening_create(const struct executor_options *options);
void screening_destroy(struct screening *screening);

/* Run `input` under `chance`. The suspects are there however the run has ended, and are valid
 * until the next run. Gives -ENOTSUP, with the reason, for a target that cannot be checked. */
int screening_run(struct screening *screening, struct bytes input, uint64_t chance,
                  uint64_t timeout_ns, struct suspects *suspects, struct error *error);
