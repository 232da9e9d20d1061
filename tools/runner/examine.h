/* examine.h: whether a target lingers, for commands that only have plain runs of one input. */
#pragma once
#include "fuzz/crash/crash.h"

/* Set `target->lingers` if it waits after a harmless input; see lingering_seeds_near() for which.
 * `target` is that of `setup`, and `path` that of the input at hand. Fails only with -EINTR. */
int examine_lingering(struct target *target, const struct crash_setup *setup, const char *path,
                      const struct notes *notes, struct error *error);

/* Puts that question off until a run turns out to wait:
 *
 *     struct lingering_guess guess = examine_guess(target);
 *     do
 *         run();
 *     while (examine_check_guess(&guess, ...) > 0);
 */
struct lingering_guess {
    struct target *target;
    bool is_settled;
};
struct lingering_guess examine_guess(struct target *target);
/* Returns 1 if the run that gave `crash` was made under a wrong guess, which is now put right. */
int examine_check_guess(struct lingering_guess *guess, const struct crash *crash,
                        const struct crash_setup *setup, const char *path, struct error *error);
