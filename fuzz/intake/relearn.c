#include "fuzz/intake/relearn.h"

#include "fuzz/run/run_files.h"

/* Long enough to see where a saved hang goes round. */
#define GLIMPSE_NS (20 * NS_PER_MS)

static int learn_one(void *context, const struct listed_input *file, struct bytes input,
                     const struct run_result *first, struct error *error)
{
    struct relearn *relearn = context;
    (void)file;
    relearn->observer->progress(relearn->observer->context, "Running the saved crashes and hangs",
                                executor_status(relearn->executor).runs, 0);
    /* Some crash only on the plain binary. */
    if (relearn->shelf == SHELF_CRASHES)
        known_crashes_learn_input(relearn->known, input);
    if (first->outcome == OUTCOME_EXIT)
        return 0;
    bool new_site = known_crashes_learn_site(relearn->known, first->site);
    if (first->outcome == OUTCOME_CRASH) {
        known_crashes_learn_input(relearn->known, input);
        if (known_crashes_path_is_due(relearn->known, first))
            known_crashes_count_path(relearn->known, first);
    }
    if (!first->novel && !new_site)
        return 0;

    struct run_result result;
    struct hits hits;
    int code = executor_run(relearn->executor, input, 0, &result, &hits, error);
    if (code || result.outcome == OUTCOME_EXIT)
        return code;
    bool new_edge = fault_edges_learn(relearn->edges, result.outcome, hits);
    if (relearn->triage && result.outcome == OUTCOME_CRASH && (new_edge || new_site))
        code = triage_crash(relearn->triage, input, executor_chance(relearn->executor),
                            relearn->hang_ns, &(struct verdict){0}, error);
    return MIN(code, 0);
}

int relearn_faults(struct relearn *relearn, const struct output *output, struct error *error)
{
    int code = 0;
    for (enum shelf shelf = SHELF_CRASHES; !code && shelf <= SHELF_LIMITS; shelf++) {
        if (!output->shelves[shelf].count)
            continue;
        relearn->shelf = shelf;
        bool runaways = shelf == SHELF_HANGS || shelf == SHELF_LIMITS;
        executor_set_timeout(relearn->executor, runaways ? GLIMPSE_NS : relearn->hang_ns);
        input_list files = {0};
        code =
            listing_inputs(&files, output->shelves[shelf].directory, NULL, relearn->notes, error);
        if (!code)
            code = run_files(relearn->executor, files.items, files.count, learn_one, relearn,
                             relearn->notes, error);
        listing_free_inputs(&files);
    }
    return code;
}
