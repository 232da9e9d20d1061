/* judges.h: the parts of a session that decide what each run has shown, and keep what is new. */
#pragma once
#include "fuzz/engine.h"
#include "fuzz/referee/referee.h"

/* Set the fields above the gap, which are borrowed, and leave the rest zero. It must not move. */
struct judges {
    const struct campaign_options *options;
    struct records *records;
    struct engine *engine;

    struct measure *measure;
    struct triage *triage;
    struct heap_check *heap_check; /* NULL if it is off */
    struct fill_check *fill_check; /* the same */
    struct queue queue;
    struct intake *intake;
    struct plain_runs plain_runs;
    struct referee referee;
};

void judges_open(struct judges *judges, uint64_t random_seed);
/* Run what earlier sessions left, and the seeds. The referee is ready after that. */
int judges_run_first_inputs(struct judges *judges, struct error *error);
/* Does nothing to those that were never opened. */
void judges_close(struct judges *judges);
