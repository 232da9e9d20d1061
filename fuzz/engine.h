/* engine.h: a session's executor, in the mode that suits the target, and what watches its runs. */
#pragma once
#include "fuzz/records.h"
#include "fuzz/referee/panel.h"
#include "fuzz/run/reset_guard.h"

/* Starts zeroed, and must not move. */
struct engine {
    enum outcome wanted; /* of the inputs in the queue */
    struct timeouts timeouts;
    struct rig rig;
    struct panel panel;
    bool mismatched; /* no mode matches the plain binary */
    struct error mismatch;
    struct novelty *novelty;
    struct reset_guard reset_guard;
};

/* Open it for `target` in `mode`. The usual one is checked first, and may give way to another.
 * Close the engine even after a failure. */
int engine_open(struct engine *engine, const struct campaign_options *options,
                const struct target *target, const struct mode *mode, struct records *records,
                struct error *error);
void engine_close(struct engine *engine);
