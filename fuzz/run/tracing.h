/* tracing.h: chooses a tracer and opens an executor with it. */
#pragma once
#include "forkserver/executor.h"

enum tracer_choice {
    TRACER_AUTO,
    TRACER_PT,
    TRACER_SOFT,
    TRACER_PT_EMULATED,
};

struct tracing {
    enum tracer_choice choice; /* never TRACER_AUTO */
    struct tracer *tracer;
    struct executor *executor;
    struct tracer *pt; /* for pt_stats(), or NULL */
};

/* Open an executor as `options` say, whatever their `tracer`. TRACER_AUTO tells `notes` in one
 * line why it passed over PT; any other choice that cannot work is an error. */
int tracing_open(struct tracing *tracing, enum tracer_choice choice,
                 const struct executor_options *options, const struct notes *notes,
                 struct error *error);

/* The same for any choice but TRACER_AUTO, without the trial run that PT must otherwise pass. */
int tracing_open_unchecked(struct tracing *tracing, enum tracer_choice choice,
                           const struct executor_options *options, struct error *error);

/* How many runs so far lost some of their PT trace, to an overflow or a full buffer. */
uint64_t tracing_losses(const struct tracing *tracing);

/* Does nothing to a zeroed struct. */
void tracing_close(struct tracing *tracing);
