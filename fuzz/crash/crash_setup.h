/* crash_setup.h: how inputs are run on the plain binary. */
#pragma once
#include "fuzz/crash/crash_record.h"
#include "soft/suspect.h"

struct fill_runs;
struct screening;

/* Borrows what it points to. */
struct crash_setup {
    const struct target *target;
    struct program *program;
    uint64_t timeout_ns;
    const volatile sig_atomic_t *stop;  /* NULL, or a flag that ends any wait with -EINTR */
    check_set checks;                   /* that crash_examine() may use */
    uint64_t chance;                    /* that the input was found under, or CHANCE_REAL */
    const struct snapshot_point *point; /* NULL, or saves a run under that value the search */
    bool explains_runaways; /* find the cause of a hang or a limit too, which takes more time */
    /* OUTCOME_TIMEOUT or OUTCOME_LIMIT if the input is known to end so, which saves runs. */
    enum outcome expected;
    const struct suspects *suspects; /* NULL, or what the fast tier has said of the input */
    struct screening *screening;     /* NULL, or saves starting that anew */
    struct bug_ids ignored;
    struct fill_runs *fills; /* NULL, or saves each search for unset memory an executor */
    uint64_t until_ns;       /* 0, or when any run is given up with -EINTR, by clock_ns() */
};
