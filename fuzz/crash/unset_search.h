/* unset_search.h: finds memory that a run uses without having set it, by difference. If the output
 * or the outcome changes with what new memory is filled with, halving finds the block or frame that
 * matters, and then its bytes. That is only a suspicion (confirm_unset.h). */
#pragma once
#include "fuzz/crash/fill_runs.h"

struct unset_suspect {
    struct fill_event event;
    uint64_t repeats;  /* of that event, before the one that matters */
    uint64_t from, to; /* its bytes that matter */
    uint8_t pattern;   /* with which they change the run, against zeros */
};

/* After fill_runs_begin(): returns 1 if `input` depends on new memory in a context that is not
 * muted. With `suspect`, only if one block or frame is enough for that, which it then describes.
 * `zeroed` is a run of it with an empty plan. */
int unset_search(struct fill_runs *runs, struct bytes input, const struct run_result *zeroed,
                 struct unset_suspect *suspect, struct error *error);
