/* unset_trial.h: one run of the plain binary, with its own allocator, in which only the suspected
 * bytes are filled. A hardware breakpoint finds the moment at which the target gets them, and a
 * watchpoint shows what first touches them. */
#pragma once
#include "fuzz/crash/unset_search.h"

struct unset_trial {
    struct run_result result; /* with its output hash */
    bool is_touched;          /* by an instruction, or by a system call that writes it out */
    uint8_t left;             /* what the last of the bytes held just after that */
    /* If asked for and touched: its stack, moment, address, block and `allocation`. The caller
     * frees it. */
    struct crash *crash;
};

int unset_trial_run(struct unset_trial *trial, const struct crash_setup *setup,
                    const struct fill_runs *runs, const struct unset_suspect *suspect, uint8_t byte,
                    bool records, struct bytes input, struct error *error);
