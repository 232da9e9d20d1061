/* reset_guard.h: gives up the in-place reset once runs have shown it to be unfaithful. */
#pragma once
#include "fuzz/run/novelty.h"

/* Borrows what it points to. */
struct reset_guard {
    struct executor *executor;
    const struct novelty *novelty;
    const struct notes *notes;
    enum reset_mode asked;
    bool imposed; /* the referee has asked for a fork, and not the user */
    bool given_up;
};

/* Call after an input has run again. */
void reset_guard_check(struct reset_guard *guard);

/* Why each input gets a new process, in words. NULL if it does not, or if the user asked for it. */
const char *reset_guard_reason(const struct reset_guard *guard);
