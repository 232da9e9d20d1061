#include "fuzz/run/tracing.h"

#include <errno.h>

#include "fuzz/run/emulated.h"
#include "fuzz/run/tracer_check.h"
#include "pt/capture.h"
#include "soft/soft.h"
#include "util/clock.h"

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
    uint64_t started = clock_ns();
    int status = executor_open(&tracing->executor, &traced, error);
    tracing->open_ns = clock_ns() - started;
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
        status = tracer_check(tracing->executor, tracing->pt, options, &agreement, error);
    if (status < 0)
        tracing_close(tracing);
    return status;
}

int tracing_race(struct race *race, const struct executor_options *options, const input_list *files,
                 bool checks, struct error *error)
{
    struct tracing pt;
    struct tracing soft = {0};
    int status = checks ? open_checked_pt(&pt, options, error)
                        : tracing_open_unchecked(&pt, TRACER_PT, options, error);
    struct pt_stats before = tracing_stats(&pt);
    if (status == 0)
        status = tracing_open_unchecked(&soft, TRACER_SOFT, options, error);
    if (status == 0)
        status = race_run(race, pt.executor, soft.executor, files, options->sample, error);
    race->pt_runs = tracing_stats(&pt).runs - before.runs;
    race->pt_lossy = tracing_stats(&pt).lossy - before.lossy;
    tracing_close(&soft);
    tracing_close(&pt);
    return status;
}

static int open_winner(struct tracing *tracing, const struct executor_options *options,
                       const input_list *files, const struct notes *notes, struct error *error)
{
    *tracing = (struct tracing){0};
    struct race race;
    struct error problem;
    int raced = tracing_race(&race, options, files, true, &problem);
    if (raced == -EINTR) {
        *error = problem;
        return raced;
    }
    struct race_verdict verdict = raced ? (struct race_verdict){0} : race_judge(&race, false);
    /* If this fails too, the fault was the target's, and its error says so. */
    int status =
        tracing_open_unchecked(tracing, verdict.takes_pt ? TRACER_PT : TRACER_SOFT, options, error);
    if (status < 0)
        return status;
    tracing->was_raced = raced == 0;
    notes_say(notes, "using %s (%s)", verdict.takes_pt ? "Intel PT" : "the software tracer",
              raced ? problem.message : verdict.reason);
    return 0;
}

int tracing_open(struct tracing *tracing, enum tracer_choice choice,
                 const struct executor_options *options, const input_list *files,
                 const struct notes *notes, struct error *error)
{
    if (choice == TRACER_AUTO)
        return open_winner(tracing, options, files, notes, error);
    if (choice != TRACER_PT)
        return tracing_open_unchecked(tracing, choice, options, error);
    int status = open_checked_pt(tracing, options, error);
    if (status != -ENODEV && status != -EPROTO)
        return status;
    struct error reason = *error;
    return error_set(error, status, "%s; --tracer soft works without it", reason.message);
}

struct pt_stats tracing_stats(const struct tracing *tracing)
{
    return tracing->pt ? pt_stats(tracing->pt) : (struct pt_stats){0};
}

void tracing_close(struct tracing *tracing)
{
    if (tracing->executor)
        executor_close(tracing->executor);
    if (tracing->tracer)
        tracing->tracer->destroy(tracing->tracer);
    *tracing = (struct tracing){0};
}
