/* stages.h: warm-up, then Update, Exploitation and Exploration in turn: which seed comes next. */
#pragma once
#include "sched/bandit.h"
#include "sched/plateau.h"
#include "sched/ranking.h"
#include "sched/seeds.h"

struct pull {
    id_array members; /* those before `next` have been offered */
    size_t next;
    struct span spent;
    uint64_t finds;
};

struct stages {
    /* The owner sets these, and lends what they point to. The rest starts zeroed. */
    const struct sched_settings *settings;
    struct sched_status *status;
    struct seeds *seeds;
    struct rng *rng;
    sched_reassess *reassess;
    void *context;

    struct span now; /* at the latest choice */
    bool pulled;     /* the seed that was chosen last belongs to a pull */

    /* Cycles. */
    uint32_t cursor;
    bool cycle_grew, had_dry_cycle;

    struct span stage_start, window_start;
    uint64_t stage_first_cycle, window_finds;
    struct plateau plateau;
    uint32_t pulls_left;
    struct pull pull;
    struct ranking ranking;
    struct bandit bandit;
    uint32_t reassess_cursor;
};

/* Start warm-up's clock, before the first choice. */
void stages_begin(struct stages *stages, struct span now);

/* Move on to the next pull or stage if it is due, and return the next seed that is not skipped. */
uint32_t stages_choose(struct stages *stages, struct span now);

/* Book what the visit to the chosen seed cost and gave. */
void stages_end_visit(struct stages *stages, struct span spent, uint64_t finds);

void stages_free(struct stages *stages);
