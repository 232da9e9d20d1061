#include "fuzz/run/reset_guard.h"

void reset_guard_check(struct reset_guard *guard)
{
    if (guard->given_up || guard->asked == RESET_FORK ||
        !novelty_totals(guard->novelty)->unfaithful)
        return;
    guard->given_up = true;
    executor_set_reset(guard->executor, RESET_FORK);
    notes_say(guard->notes,
              "after an in-place reset this target behaves differently than in a new process, so "
              "each input now gets a new one (as with --reset fork), which is slower");
}

const char *reset_guard_reason(const struct reset_guard *guard)
{
    if (guard->imposed)
        return "faster runs differed from those of the plain binary";
    if (guard->given_up)
        return "runs after an in-place reset differed from those in a new process";
    return guard->asked == RESET_FORK ? NULL : executor_status(guard->executor).fork_reason;
}
