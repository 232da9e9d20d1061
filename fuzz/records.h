/* records.h: what a session finds on disk, and the accounts that it keeps. */
#pragma once
#include "fuzz/campaign_options.h"
#include "fuzz/mutate/dictionary.h"
#include "fuzz/run/odometer.h"
#include "fuzz/sources/seeding.h"

/* Starts zeroed, and must not move. */
struct records {
    struct output output;
    struct dictionary dictionary;
    struct corpus corpus;
    struct starting_inputs inputs;
    struct stats before, stats;
    struct odometer odometer;
    struct time_account account;
};

/* Close them even after a failure. */
int records_open(struct records *records, const struct campaign_options *options,
                 struct error *error);
void records_close(struct records *records);
