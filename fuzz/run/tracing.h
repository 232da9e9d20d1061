/* tracing.h: chooses a tracer and opens an executor with it. */
#pragma once
#include "fuzz/run/race.h"
#include "pt/pt.h"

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
    uint64_t open_ns;  /* that the executor took to open */
    bool was_raced;    /* both tracers work, and the choice was left to us */
};

/* Open an executor as `options` say, whatever their `tracer`. TRACER_AUTO races the tracers on
 * `files`, or on the sample if there are none, and tells `notes` in one line which it takes and
 * why. Any other choice that cannot work is an error. */
int tracing_open(struct tracing *tracing, enum tracer_choice choice,
                 const struct executor_options *options, const input_list *files,
                 const struct notes *notes, struct error *error);

/* That race, in executors of its own. If it `checks`, PT must first pass the self-check. */
int tracing_race(struct race *race, const struct executor_options *options, const input_list *files,
                 bool checks, struct error *error);

/* As tracing_open(), for any choice but TRACER_AUTO, without the trial run that PT must otherwise
 * pass. */
int tracing_open_unchecked(struct tracing *tracing, enum tracer_choice choice,
                           const struct executor_options *options, struct error *error);

/* All zero under the software tracer. */
struct pt_stats tracing_stats(const struct tracing *tracing);

/* Does nothing to a zeroed struct. */
void tracing_close(struct tracing *tracing);
