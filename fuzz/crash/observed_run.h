/* observed_run.h: one run on the plain binary, made in some way, and the record of how it ends. */
#pragma once
#include "fuzz/crash/crash_setup.h"

struct how {
    enum allocator allocator;
    uint64_t chance;
    uint64_t watch;          /* 0, or a byte at which to stop when it is written */
    uint64_t read_signature; /* or, if this is not 0, when it is read by that bug */
    bool follows_growth;
    uint64_t packed_entry; /* see struct rust_panics */
    bool symbolizes;
};

/* Free `*crash` even after a failure. */
int observed_run(struct crash **crash, const struct crash_setup *setup, struct how how,
                 struct bytes input, struct error *error);
