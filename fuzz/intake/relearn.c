#include "fuzz/intake/relearn.h"

#include "fuzz/crash/hot_loop.h"
#include "fuzz/run/run_files.h"
#include "util/alloc.h"
#include "util/file.h"

/* Long enough to see where a saved hang goes round. */
#define GLIMPSE_NS (20 * NS_PER_MS)

static bool is_for_runaways(enum shelf shelf)
{
    return shelf == SHELF_HANGS || shelf == SHELF_LIMITS;
}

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
    if (relearn->explains_runaways && is_for_runaways(relearn->shelf))
        runaways_offer(triage_runaways(relearn->triage), input, executor_chance(relearn->executor),
                       relearn->shelf == SHELF_HANGS ? OUTCOME_TIMEOUT : OUTCOME_LIMIT,
                       hot_loop_key(&result, hits));
    if (relearn->make_reports && result.outcome == OUTCOME_CRASH && (new_edge || new_site))
        code = triage_crash(relearn->triage, input, executor_chance(relearn->executor),
                            relearn->hang_ns, &(struct verdict){0}, error);
    return MIN(code, 0);
}

/* The caller frees the data, which is NULL if the queue is empty. */
static struct bytes first_seed(const struct output *output)
{
    name_list names = {0};
    listing_names(&names, output->shelves[SHELF_QUEUE].directory, "id:000000");
    AUTO_FREE char *path = names.count ? output_path(output, SHELF_QUEUE, names.items[0]) : NULL;
    listing_free_names(&names);
    char *data = NULL;
    size_t size = 0;
    if (path)
        file_read(path, INPUT_LIMIT, &data, &size, &(struct error){0});
    return (struct bytes){(const uint8_t *)data, size};
}

int relearn_faults(struct relearn *relearn, const struct output *output, struct error *error)
{
    struct review review = {first_seed(output), relearn->hang_ns, relearn->observer,
                            relearn->notes};
    int changed = triage_review(relearn->triage, &review, error), code = MIN(changed, 0);
    free((void *)review.sample.data);
    /* A fix may hold for a bug's own input, and not for the others that showed it. */
    relearn->make_reports |= changed > 0;
    relearn->explains_runaways = changed > 0 || !triage_runaways(relearn->triage)->known.list.count;
    for (enum shelf shelf = SHELF_CRASHES; !code && shelf <= SHELF_LIMITS; shelf++) {
        if (!output->shelves[shelf].count)
            continue;
        relearn->shelf = shelf;
        executor_set_timeout(relearn->executor,
                             is_for_runaways(shelf) ? GLIMPSE_NS : relearn->hang_ns);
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
