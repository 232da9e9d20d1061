#include "fuzz/tracing.h"

#include <errno.h>

#include "soft/soft.h"

int tracing_open(struct tracing *tracing, enum tracer_choice choice,
                 const struct executor_options *options, const struct notes *notes,
                 struct error *error)
{
    (void)notes;
    if (choice == TRACER_PT || choice == TRACER_PT_EMULATED)
        return error_set(error, -ENOTSUP, "this build has no PT tracer; use --tracer soft");
    struct executor_options traced = *options;
    *tracing = (struct tracing){.tracer = soft_edge_tracer(options->program)};
    traced.tracer = tracing->tracer;
    int status = executor_open(&tracing->executor, &traced, error);
    if (status < 0)
        tracing_close(tracing);
    return status;
}

uint64_t tracing_losses(const struct tracing *tracing)
{
    (void)tracing;
    return 0;
}

void tracing_close(struct tracing *tracing)
{
    if (tracing->executor)
        executor_close(tracing->executor);
    if (tracing->tracer)
        tracing->tracer->destroy(tracing->tracer);
    *tracing = (struct tracing){0};
}
