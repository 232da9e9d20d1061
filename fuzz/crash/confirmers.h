/* confirmers.h: the slow tier of the memory checks. Each check has a confirmer, which shows its
 * errors on the plain binary. Whatever is reported, by a campaign or by `run`, comes from one. */
#pragma once
#include "fuzz/crash/crash_setup.h"

/* Run `input` under `chance`, as often as need be, and add each error to `*found` by
 * crash_append(). That is a crash with OUTCOME_CRASH, `errors`, a kind, a stack, a signature and
 * its `check`. A run that timed out or passed a limit, and so proves nothing, may be added too; and
 * so may, with no `check`, a crash after the errors that they have not caused. */
typedef int confirmer(struct crash **found, const struct crash_setup *setup, uint64_t chance,
                      struct bytes input, struct error *error);

/* Ask the confirmers of the setup's checks. `*crash` is the first error, with the others after it;
 * else a run that says no more than whether all could end in time. A replay_attempt. */
int confirmers_run(struct crash **crash, const struct crash_setup *setup, uint64_t chance,
                   struct bytes input, struct error *error);
