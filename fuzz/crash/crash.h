/* crash.h: runs an input on the plain binary, and works out what went wrong and where. */
#pragma once
#include "fuzz/crash/crash_setup.h"

/* Run `input` as it is, and if need be under the setup's chance value (replay.h). Free `*crash`
 * even after a failure. */
int crash_run_plain(struct crash **crash, const struct crash_setup *setup, struct bytes input,
                    struct error *error);
/* Run it under the setup's checks (confirmers.h). Only what they find counts as a crash: they may
 * change what else a program does. */
int crash_run_checked(struct crash **crash, const struct crash_setup *setup, struct bytes input,
                      struct error *error);
/* After crash_run_plain(): if the setup allows and the input has memory errors, make those the
 * crash, since they are the cause of what followed. */
int crash_find_cause(struct crash **crash, const struct crash_setup *setup, struct bytes input,
                     struct error *error);
/* Both steps. */
int crash_examine(struct crash **crash, const struct crash_setup *setup, struct bytes input,
                  struct error *error);

/* Let what crash_run_checked() has found say how `*plain`, the plain run of its input, ended. If
 * that is a crash which those errors have not caused, or an explained hang or limit, it moves to
 * the end of their list. */
void crash_join_plain(struct crash **errors, struct crash **plain);
