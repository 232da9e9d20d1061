#include "fuzz/run/tracing.h"

#include <errno.h>

#include "fuzz/run/emulated.h"
#include "fuzz/run/tracer_check.h"
#include "pt/capture.h"
#include "pt/pt.h"
#include "soft/soft.h"

int tracing_open_unchecked(struct tracing *tracing, enum tracer_choice choice,
                           const struct executor_options *options, struct error *error)
{
    *tracing = (struct tracing){choice};
    if (choice == TRACER_PT) {
        struct pmu pmu;
        int status = pmu_read(&pmu, PMU_DIRECTORY, error);
        if (status < 0)
            return status;
        tracing->tracer = tracing->pt = pt_tracer(options->program, capture_create(&pmu));
    } else if (choice == TRACER_PT_EMULATED) {
        tracing->tracer = emulated_tracer(options->program, emulated_noise(), &tracing->pt);
    } else {
        tracing->tracer = soft_edge_tracer(options->program);
    }
    struct executor_options traced = *options;
    traced.tracer = tracing->tracer;
    int status = executor_open(&tracing->executor, &traced, error);
    if (status < 0) {
        tracing->executor = NULL;
        tracing_close(tracing);
    }
    return status;
}

static int open_checked_pt(struct tracing *tracing, const struct executor_options *options,
                           struct error *error)
{
    struct agreement agreement;
    int status = tracing_open_unchecked(tracing, TRACER_PT, options, error);
    if (status == 0)
        status = tracer_check(tracing->executor, options, &agreement, error);
    if (status < 0)
        tracing_close(tracing);
    return status;
}

int tracing_open(struct tracing *tracing, enum tracer_choice choice,
                 const struct executor_options *options, const struct notes *notes,
                 struct error *error)
{
    if (choice == TRACER_SOFT || choice == TRACER_PT_EMULATED)
        return tracing_open_unchecked(tracing, choice, options, error);
    int status = open_checked_pt(tracing, options, error);
    if (status == 0 || status == -EINTR)
        return status;

    struct error reason = *error;
    if (choice == TRACER_PT && (status == -ENODEV || status == -EPROTO))
        return error_set(error, status, "%s; --tracer soft works without it", reason.message);
    if (choice == TRACER_PT)
        return status;
    /* If this fails too, the fault was the target's, and its error says so. */
    status = tracing_open_unchecked(tracing, TRACER_SOFT, options, error);
    if (status == 0)
        notes_say(notes, "using the software tracer (%s)", reason.message);
    return status;
}

uint64_t tracing_losses(const struct tracing *tracing)
{
    return tracing->pt ? pt_stats(tracing->pt).lossy : 0;
}

void tracing_close(struct tracing *tracing)
{
    if (tracing->executor)
        executor_close(tracing->executor);
    if (tracing->tracer)
        tracing->tracer->destroy(tracing->tracer);
    *tracing = (struct tracing){0};
}
