#include "fuzz/crash/unset_search.h"

/* As numbers, one is negative and the other positive. */
static const uint8_t patterns[] = {0xff, 0x41};

struct search {
    struct fill_runs *runs;
    struct bytes input;
    struct run_result zeroed; /* the run in which all new memory holds zeros */
    struct fill_plan plan;
    struct error *error;
};

/* This and the next functions return 1 if the plan makes a difference. */
static int differs(const struct search *search)
{
    struct run_result result;
    int code = fill_runs_run(search->runs, search->input, &search->plan, &result, search->error);
    return code ? code : fill_results_differ(&search->zeroed, &result);
}

/* `*bound`, which is in the plan, makes a difference, and `empty` in its place would make none.
 * Move it as near to that as it can be. */
static int narrow(struct search *search, uint64_t *bound, uint64_t empty)
{
    uint64_t good = *bound;
    while (MAX(good, empty) - MIN(good, empty) > 1) {
        *bound = (good + empty) / 2;
        int code = differs(search);
        if (code < 0)
            return code;
        *(code ? &good : &empty) = *bound;
    }
    *bound = good;
    return 1;
}

static int find_pattern(struct search *search)
{
    int code = 0;
    for (size_t i = 0; !code && i < COUNT_OF(patterns); i++) {
        search->plan = (struct fill_plan){0, UINT64_MAX, 0, UINT64_MAX, patterns[i]};
        code = differs(search);
    }
    if (code <= 0)
        return code;
    /* A program may differ from run to run by itself. */
    struct run_result again;
    code =
        fill_runs_run(search->runs, search->input, &(struct fill_plan){0}, &again, search->error);
    return code ? code : fill_results_agree(&search->zeroed, &again);
}

static int find_origin(struct search *search, struct unset_suspect *suspect)
{
    struct fill_plan *plan = &search->plan;
    struct tracer *tracer = search->runs->options.tracer;
    plan->end = MIN(soft_filled(tracer).counts.events, UINT32_MAX);
    int code = plan->end ? narrow(search, &plan->end, 0) : 0;
    plan->first = plan->end - 1;
    if (code <= 0 || (code = differs(search)) <= 0)
        return code;
    plan->counted = soft_filled(tracer).counts.first;
    plan->to = MIN(plan->counted.size, UINT32_MAX);
    if ((code = narrow(search, &plan->to, plan->counted.kept)) <= 0)
        return code;
    plan->from = plan->counted.kept;
    if ((code = narrow(search, &plan->from, plan->to)) <= 0 || (code = differs(search)) <= 0)
        return code;
    *suspect = (struct unset_suspect){plan->counted, soft_filled(tracer).counts.repeats, plan->from,
                                      plan->to, plan->pattern};
    return plan->from < plan->to;
}

int unset_search(struct fill_runs *runs, struct bytes input, const struct run_result *zeroed,
                 struct unset_suspect *suspect, struct error *error)
{
    struct search search = {runs, input, *zeroed, .error = error};
    int code = fill_results_agree(zeroed, zeroed) ? find_pattern(&search) : 0;
    return code > 0 && suspect ? find_origin(&search, suspect) : code;
}
