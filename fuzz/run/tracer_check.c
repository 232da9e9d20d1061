#include "fuzz/run/tracer_check.h"

#include <errno.h>

#include "soft/soft.h"
#include "util/array.h"

#define RUNS 3
/* A target may also vary from one start to the next, with its addresses or its random seed. */
#define STARTS 3
/* A few runs show only some of the edges that vary. */
#define DIFFERING_PER_VARYING 2

/* One edge's counts over several runs. */
struct span {
    uint32_t least, most;
    unsigned runs; /* that took it */
};

struct survey {
    ARRAY(struct span) spans; /* by edge id */
    unsigned runs;
};

static int survey_run(struct survey *survey, struct executor *executor, struct bytes sample,
                      struct error *error)
{
    struct run_result result;
    struct hits hits;
    int status = executor_run(executor, sample, 0, &result, &hits, error);
    if (status < 0)
        return status;
    for (const struct hit *hit = hits.items; hit < hits.items + hits.count; hit++) {
        while (survey->spans.count <= hit->id)
            array_push(&survey->spans, (struct span){.least = UINT32_MAX});
        struct span *span = &survey->spans.items[hit->id];
        *span = (struct span){MIN(span->least, hit->count), MAX(span->most, hit->count),
                              span->runs + 1};
    }
    survey->runs++;
    return 0;
}

/* Each run in `executor` lies between two under the software tracer, so that what changes with the
 * clock shows there too. */
static int survey_both(struct survey *soft, struct survey *other, struct executor *executor,
                       struct executor_options options, struct error *error)
{
    struct executor *translated;
    options.tracer = soft_edge_tracer(options.program);
    int status = executor_open(&translated, &options, error);
    if (status == 0) {
        for (unsigned turn = 0; status == 0 && turn <= 2 * RUNS; turn++)
            status = survey_run(turn % 2 ? other : soft, turn % 2 ? executor : translated,
                                options.sample, error);
        executor_close(translated);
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
        /* An overflow lowers a count in one run, but nothing raises one. */
        if (expected.least != expected.most)
            agreement->varying++;
        else
            agreement->differing += got.most != expected.most;
    }
    return (agreement->found || !agreement->edges) &&
           agreement->differing <= DIFFERING_PER_VARYING * agreement->varying;
}

int tracer_check(struct executor *executor, const struct executor_options *options,
                 struct agreement *agreement, struct error *error)
{
    struct survey soft = {0};
    struct survey other = {0};
    int status = 0;
    bool agrees = false;
    for (unsigned start = 0; status == 0 && !agrees && start < STARTS; start++) {
        other.spans.count = other.runs = 0;
        status = survey_both(&soft, &other, executor, *options, error);
        agrees = compare(&soft, &other, agreement);
    }
    array_free(&soft.spans);
    array_free(&other.spans);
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
