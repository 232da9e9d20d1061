/* replay.h: decides whether an input's plain run stands as it is, or gives way to one with the
 * clock and the random bytes of the setup's chance value. */
#pragma once
#include "fuzz/crash/crash_setup.h"

/* Run `input` under `chance`, which may be CHANCE_REAL. `*crash` is set even after a failure. */
typedef int replay_attempt(struct crash **crash, const struct crash_setup *setup, uint64_t chance,
                           struct bytes input, struct error *error);

/* Try it as it is, and unless that crashes, under the value. A crash that needs the made-up clock's
 * rate, and not the value, does not count. Free `*crash` even after a failure. */
int replay_run(replay_attempt *attempt, struct crash **crash, const struct crash_setup *setup,
               struct bytes input, struct error *error);
