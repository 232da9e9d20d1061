/* caller_setup.h: puts the caller (caller/table.h) into a tracee. */
#pragma once
#include "forkserver/caller/table.h"
#include "forkserver/loaded.h"

struct caller_setup {
    const loaded_list *files;
    uint64_t function;
    bool is_resolver;
    bool is_harness;
    bool flushes;     /* the C library's buffers, after the call */
    bool finds_leaks; /* by LeakSanitizer, after the call */
    struct bytes input;
    enum rehearsal rehearsal;
};

/* `tid` is stopped at the entry of a function, and will go on in the caller instead. */
int caller_setup_enter(pid_t tid, const struct caller_setup *setup, struct error *error);
