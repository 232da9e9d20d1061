/* start_up.h: what the target does before it turns to its input, which no fuzzed run shows.
 *
 * A campaign measures that once and stores it, so that its coverage can be read without running
 * anything. It waits until the extra start is a small part of its time. */
#pragma once
#include "fuzz/referee/rig.h"
#include "fuzz/store/output.h"
#include "fuzz/store/time_account.h"

/* Set the fields above the gap, which are borrowed, and call start_up_open(). */
struct start_up {
    const struct rig *rig; /* the campaign's */
    const struct output *output;
    struct time_account *account;

    uint64_t due_ns;
};

/* Removes what an earlier session has stored, since its arguments may have been others. */
void start_up_open(struct start_up *start_up);

/* Stores nothing if the target cannot be run from its start, or the file cannot be written. */
void start_up_store_if_due(struct start_up *start_up);

/* The mode in which a run has the start-up of the program that reads the input. */
const struct mode *start_up_mode(void);
