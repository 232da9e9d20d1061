/* observed_run.h: one run on the plain binary, made in some way, and the record of how it ends. */
#pragma once
#include "fuzz/crash/crash_setup.h"
#include "fuzz/crash/follower.h"

struct how {
    enum allocator allocator;
    uint64_t chance;
    bool follows_growth;
    uint64_t packed_entry; /* see struct rust_panics */
    bool symbolizes;
    struct follower *follower; /* or NULL */
};

/* Free `*crash` even after a failure. A run that the follower ends counts as an exit. */
int observed_run(struct crash **crash, const struct crash_setup *setup, struct how how,
                 struct bytes input, struct error *error);
