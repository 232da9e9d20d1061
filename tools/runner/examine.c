#include "tools/runner/examine.h"

#include "fuzz/run/lingering.h"
#include "tools/runner/runner.h"

int examine_lingering(struct target *target, const struct crash_setup *setup, const char *path,
                      const struct notes *notes, struct error *error)
{
    struct executor_options options = {.timeout_ns = setup->timeout_ns,
                                       .stop = setup->stop,
                                       .chance = runner_chance(setup->chance)};
    input_list seeds = lingering_seeds_near(path);
    int code = lingering_decide_apart(&(struct lingering){target, &options, notes}, &seeds, error);
    listing_free_inputs(&seeds);
    return code;
}

struct lingering_guess examine_guess(struct target *target)
{
    struct lingering_guess guess = {target, target->lingers};
    /* To suppose that it lingers saves a timeout. But a run may then be cut short and repeated. */
    target->lingers |= !target->unconfined && !target->show_output;
    return guess;
}

int examine_check_guess(struct lingering_guess *guess, const struct crash *crash,
                        const struct crash_setup *setup, const char *path, struct error *error)
{
    struct target *target = guess->target;
    bool supposed = target->lingers;
    bool matters = supposed ? crash->plain.idle : crash->plain.outcome == OUTCOME_TIMEOUT;
    if (guess->is_settled || !matters)
        return 0;
    guess->is_settled = true;
    target->lingers = false;
    int code = examine_lingering(target, setup, path, &(struct notes){0}, error);
    return code ? code : target->lingers != supposed;
}
