#include "fuzz/intake/classify.h"

#include "fuzz/intake/path_table.h"

void classifier_free(struct classifier *classifier)
{
    table_free(&classifier->dismissed);
}

int classify_closely(struct classifier *classifier, struct bytes input,
                     const struct run_result *first, enum scrutiny scrutiny,
                     struct judgement *judgement, struct error *error)
{
    static const enum input_class unwanted[OUTCOME_COUNT] = {
        [OUTCOME_EXIT] = CLASS_KNOWN,
        [OUTCOME_CRASH] = CLASS_CRASH,
        [OUTCOME_TIMEOUT] = CLASS_HANG,
        [OUTCOME_LIMIT] = CLASS_LIMIT,
    };
    executor_set_timeout(classifier->executor, classifier->timeouts->hang_ns);
    int code =
        novelty_examine(classifier->novelty, input, first, scrutiny, &judgement->assessment, error);
    if (code)
        return code;
    const struct run_result *result = &judgement->assessment.result;
    if (result->outcome == classifier->wanted) {
        judgement->class = result->novel ? CLASS_NEW : CLASS_KNOWN;
        return 0;
    }
    ++*path_table_slot(&classifier->dismissed, first->checksum);
    judgement->class = unwanted[result->outcome];
    return 0;
}

/* One bad run does not rule a path out, but each further try costs a worker. So a path that has
 * failed is tried again only after 1, 2, 4, 8... sightings. */
static bool is_worth_a_try(struct classifier *classifier, uint64_t checksum)
{
    uint64_t *sightings = table_find(&classifier->dismissed, checksum);
    if (!sightings || __builtin_popcountll(*sightings) == 1)
        return true;
    ++*sightings;
    return false;
}

/* What a worker has kept from earlier runs may be to blame, so a fresh one decides. */
static int classify_limit(struct classifier *classifier, struct bytes input,
                          struct judgement *judgement, struct error *error)
{
    struct assessment *fresh = &judgement->assessment;
    executor_set_timeout(classifier->executor, classifier->timeouts->hang_ns);
    int code =
        executor_run(classifier->executor, input, RUN_FRESH, &fresh->result, &fresh->hits, error);
    if (!code && fresh->result.outcome == OUTCOME_LIMIT)
        judgement->class = CLASS_LIMIT;
    return code;
}

static int classify_wanted(struct classifier *classifier, struct bytes input,
                           const struct run_result *first, bool keep, struct judgement *judgement,
                           struct error *error)
{
    if (!keep && !(first->novel && is_worth_a_try(classifier, first->checksum)))
        return 0;
    TIME_SCOPE(classifier->account, ACTIVITY_CALIBRATION);
    int code = classify_closely(classifier, input, first, SCRUTINY_IF_NEW, judgement, error);
    if (keep && judgement->assessment.result.outcome == classifier->wanted)
        judgement->class = CLASS_NEW;
    return code;
}

int classify(struct classifier *classifier, struct bytes input, const struct run_result *first,
             bool keep, struct judgement *judgement, struct error *error)
{
    *judgement = (struct judgement){CLASS_KNOWN, {*first}};
    if (first->outcome == classifier->wanted)
        return classify_wanted(classifier, input, first, keep, judgement, error);
    if (first->outcome == OUTCOME_LIMIT && first->novel)
        return classify_limit(classifier, input, judgement, error);
    if (first->outcome == OUTCOME_CRASH)
        judgement->class = CLASS_CRASH;
    if (first->outcome == OUTCOME_TIMEOUT)
        judgement->class = CLASS_SLOW;
    return 0;
}
