#include "fuzz/referee/reference.h"

#include <sys/wait.h>

#include "forkserver/common/output_hash.h"
#include "fuzz/crash/inspection.h"
#include "util/alloc.h"

static enum likeness evidence_of(const struct plain *plain, const struct target *target)
{
    enum outcome outcome = plain->expected.outcome;
    if (!plain->comparable || outcome == OUTCOME_TIMEOUT || outcome == OUTCOME_LIMIT)
        return ALIKE_IN_NOTHING;
    /* A program may well format otherwise for a terminal, or when it reads from a pipe. */
    if (!plain->whole_output || target->show_output || plain->options.point->piped)
        return ALIKE_IN_ENDING;
    /* How much is written before a reader leaves is a race. */
    return plain->broke_pipe ? ALIKE_IN_ENDING : ALIKE_IN_ALL;
}

int reference_run(struct reference *reference, const struct executor_options *options,
                  const struct snapshot_point *point, uint64_t chance, bool perturbed,
                  struct bytes input, struct error *error)
{
    struct target target = *options->target;
    target.perturbed = perturbed;
    target.show_output = false;
    struct inspection inspection;
    inspection_start(&inspection, options->program, true);
    struct plain_options how = {.target = &target,
                                .timeout_ns = options->timeout_ns,
                                .stop = options->stop,
                                .observer = &inspection.observer,
                                .hasty = true,
                                .chance = chance,
                                .point = point};
    AUTO_FREE struct plain *plain = alloc_resize(NULL, 1, sizeof *plain);
    int code = plain_start(plain, &how, input, error);
    if (!code)
        code = plain_wait(plain, error);
    int status = plain->ending.wait_status;
    bool crash_exited = plain->result.outcome == OUTCOME_CRASH && WIFEXITED(status);
    *reference = (struct reference){plain->expected, evidence_of(plain, options->target),
                                    crash_exited ? WEXITSTATUS(status) : -1, inspection.false_alarm,
                                    plain->programs.count > 1};
    reference->lost_reader = plain->broke_pipe && plain->has_input && !plain->comparable;
    plain_stop(plain);
    inspection_stop(&inspection);
    return code;
}

enum likeness reference_likeness(const struct reference *reference, const struct run_result *run)
{
    const struct run_result *plain = &reference->result;
    if (run->outcome == OUTCOME_CRASH)
        return plain->outcome == OUTCOME_CRASH || reference->false_alarm ? ALIKE_IN_ALL
                                                                         : ALIKE_IN_NOTHING;
    if (run->outcome != OUTCOME_EXIT)
        return ALIKE_IN_NOTHING;
    /* Only a plain run can tell a panic hook's exit from any other. */
    if (plain->outcome == OUTCOME_CRASH)
        return run->status == reference->exit_code ? ALIKE_IN_ALL : ALIKE_IN_NOTHING;
    if (plain->outcome != OUTCOME_EXIT || plain->status != run->status)
        return ALIKE_IN_NOTHING;
    if (output_hash_words(plain->output_hash) != output_hash_words(run->output_hash))
        return ALIKE_IN_ENDING;
    return plain->output_hash == run->output_hash ? ALIKE_IN_ALL : ALIKE_IN_WORDS;
}
