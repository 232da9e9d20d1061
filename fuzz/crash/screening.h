/* screening.h: the fast tier of the memory checks. It runs inputs under the translator's checks
 * (soft/suspect.h), on an executor of its own that is opened on first need. */
#pragma once
#include "forkserver/executor.h"
#include "soft/suspect.h"

struct screening;

/* Why no run of `program` can be screened, or NULL. */
const char *screening_obstacle(const struct program *program);

/* `options` are copied, and their program and tracer are not used. With SNAPSHOT_AT_START, the
 * target need not read its input. */
struct screening *screening_create(const struct executor_options *options, check_set checks);
void screening_destroy(struct screening *screening);
/* From now on, make no more than these checks. */
void screening_narrow(struct screening *screening, check_set checks);

/* Run `input` under `chance`. The suspects are there however the run has ended, and are valid
 * until the next run. Gives -ENOTSUP, with the reason, if the target cannot be started so. */
int screening_run(struct screening *screening, struct bytes input, uint64_t chance,
                  uint64_t timeout_ns, struct suspects *suspects, struct error *error);

/* The same for the first few of `inputs`, in one batch. Returns their number. They keep the last
 * chance if `*chance` would need a restart, and that says which they had. */
int screening_run_batch(struct screening *screening, const struct bytes *inputs, size_t count,
                        uint64_t *chance, uint64_t timeout_ns, struct suspects *suspects,
                        struct error *error);
