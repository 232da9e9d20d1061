#include "fuzz/run/tracer_check.h"

#include <errno.h>

#include "pt/pt.h"
#include "soft/soft.h"
#include "util/array.h"
#include "util/clock.h"

#define LEAST_RUNS  2 /* one in a new worker, and one after a reset */
#define PATIENCE_NS (250 * NS_PER_MS)
#define SMALL_RING  (16 * KIB)
/* A target may also vary from one start to the next, with its addresses or its random seed. */
#define STARTS 3
/* A few runs show only some of the edges that vary. */
#define DIFFERING_PER_VARYING 2

/* One edge's counts over several runs. */
struct span {
    uint32_t least, most;
    unsigned runs; /* whole ones that took it */
};

struct survey {
    ARRAY(struct span) spans; /* by edge id */
    unsigned runs;            /* whole ones */
};

struct contestant {
    struct executor *executor;
    struct tracer *pt; /* or NULL */
    struct survey survey;
};

static uint64_t excusable_losses(const struct contestant *contestant)
{
    struct pt_stats stats = contestant->pt ? pt_stats(contestant->pt) : (struct pt_stats){0};
    return stats.overflowed + stats.truncated;
}

static int survey_run(struct contestant *contestant, struct bytes sample, struct error *error)
{
    struct survey *survey = &contestant->survey;
    struct run_result result;
    struct hits hits;
    uint64_t losses = excusable_losses(contestant);
    int status = executor_run(contestant->executor, sample, 0, &result, &hits, error);
    if (status < 0)
        return status;
    /* A loss lowers a count in one run, but nothing raises one. */
    bool is_whole = !result.lossy || excusable_losses(contestant) == losses;
    for (const struct hit *hit = hits.items; hit < hits.items + hits.count; hit++) {
        while (survey->spans.count <= hit->id)
            array_push(&survey->spans, (struct span){.least = UINT32_MAX});
        struct span *span = &survey->spans.items[hit->id];
        span->most = MAX(span->most, hit->count);
        span->least = is_whole ? MIN(span->least, hit->count) : span->least;
        span->runs += is_whole;
    }
    survey->runs += is_whole;
    return 0;
}

/* Each run under PT lies between two under the software tracer, so that what changes with the clock
 * shows there too. */
static int survey_pair(struct contestant *soft, struct contestant *other, struct bytes sample,
                       struct error *error)
{
    return survey_run(other, sample, error) ?: survey_run(soft, sample, error);
}

/* Only an event's first trace is sure to start with a PSB, and only later ones wrap. A ring that is
 * too small for the sample grows. */
static int survey_until_wrapped(struct contestant *soft, struct contestant *other,
                                struct bytes sample, struct error *error)
{
    size_t usual = pt_stats(other->pt).buffer_size;
    uint64_t wrapped = pt_stats(other->pt).wrapped_reads;
    pt_resize_buffer(other->pt, SMALL_RING);
    int status = survey_run(soft, sample, error);
    uint64_t deadline = clock_ns() + PATIENCE_NS;
    bool is_enough = false;
    for (int runs = 0; !status && (runs < LEAST_RUNS || !is_enough); runs++) {
        status = survey_pair(soft, other, sample, error);
        is_enough = clock_ns() > deadline || (other->survey.runs >= LEAST_RUNS &&
                                              pt_stats(other->pt).wrapped_reads > wrapped);
    }
    /* This also opens a new event, so that nothing of the check is left. */
    pt_resize_buffer(other->pt, MAX(usual, pt_stats(other->pt).buffer_size));
    return status;
}

static int survey_both(struct contestant *soft, struct contestant *other,
                       struct executor_options options, struct error *error)
{
    options.tracer = soft_edge_tracer(options.program);
    int status = executor_open(&soft->executor, &options, error);
    if (status == 0) {
        status = survey_until_wrapped(soft, other, options.sample, error);
        executor_close(soft->executor);
    }
    options.tracer->destroy(options.tracer);
    return status;
}

static struct span span_of(const struct survey *survey, size_t id)
{
    struct span span = id < survey->spans.count ? survey->spans.items[id] : (struct span){0};
    if (span.runs < survey->runs)
        span.least = 0;
    return span;
}

static bool compare(const struct survey *soft, const struct survey *other,
                    struct agreement *agreement)
{
    *agreement = (struct agreement){0};
    for (size_t id = 0; id < MAX(soft->spans.count, other->spans.count); id++) {
        struct span expected = span_of(soft, id);
        struct span got = span_of(other, id);
        agreement->edges += expected.most > 0;
        agreement->found += got.most > 0;
        if (expected.least != expected.most)
            agreement->varying++;
        else
            agreement->differing += got.most != expected.most || got.least < expected.least;
    }
    return (agreement->found || !agreement->edges) &&
           agreement->differing <= DIFFERING_PER_VARYING * agreement->varying;
}

int tracer_check(struct executor *executor, struct tracer *pt,
                 const struct executor_options *options, struct agreement *agreement,
                 struct error *error)
{
    struct contestant soft = {0};
    struct contestant other = {executor, pt};
    int status = 0;
    bool agrees = false;
    for (unsigned start = 0; status == 0 && !agrees && start < STARTS; start++) {
        other.survey.spans.count = other.survey.runs = 0;
        status = survey_both(&soft, &other, *options, error);
        agrees = compare(&soft.survey, &other.survey, agreement);
    }
    array_free(&soft.survey.spans);
    array_free(&other.survey.spans);
    if (status < 0 || agrees)
        return status;
    if (!agreement->found)
        return error_set(error, -EPROTO,
                         "Intel PT gave an empty trace in a trial run; a hypervisor may be holding "
                         "it (see `slime-pt doctor`)");
    return error_set(error, -EPROTO,
                     "Intel PT got %zu of %zu edges wrong in a trial run; please report this with "
                     "the output of `slime-pt doctor`",
                     agreement->differing, agreement->edges);
}
