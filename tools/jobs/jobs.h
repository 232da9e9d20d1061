/* jobs.h: runs one campaign, or several in child processes, under one display. */
#pragma once
#include "fuzz/campaign.h"
#include "tools/screen/display.h"

struct job {
    struct campaign_options options; /* jobs_run() sets the notes, observer and stop flag */
    uint64_t cpu;                    /* or CPU_ANY */
    char name[64];                   /* for `options.name` to point to */
};

struct jobs_result {
    bool fuzzed; /* some job got past its seeds */
    enum campaign_ending ending;
};

/* A job that fails, or that ends at its first crash, stops the others. */
int jobs_run(struct job *jobs, size_t count, struct display *display, struct jobs_result *result,
             struct error *error);
