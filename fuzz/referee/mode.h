/* mode.h: the ways in which the fuzzer can run a target, from the fastest to the most faithful. */
#pragma once
#include "forkserver/target.h"

struct mode {
    const char *name; /* for fuzzer_stats */
    const char *how;  /* completes "each input now runs" */
    bool real_clock;
    bool forks;
    enum snapshot_choice snapshot;
};

/* The one to begin with. */
const struct mode *mode_usual(void);
/* The next slower one, or NULL. */
const struct mode *mode_after(const struct mode *mode);
/* The next slower one with the same clock that leaves out no wrapper, or NULL. */
const struct mode *mode_in_first_process(const struct mode *mode);
