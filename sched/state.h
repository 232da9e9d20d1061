/* state.h: the inside of struct sched, shared by this folder's files alone. */
#pragma once
#include "sched/bandit.h"
#include "sched/cover.h"
#include "sched/plateau.h"
#include "sched/ranking.h"
#include "util/rng.h"
#include "util/table.h"

struct pull {
    id_array members; /* those before `next` have been offered */
    size_t next;
    struct span spent;
    uint64_t finds;
};

struct current_visit {
    uint32_t seed;
    uint64_t checksum;
    bool pulled;  /* it belongs to a pull */
    bool granted; /* some mutants were */
    struct span start;
    uint64_t first_grant; /* its time */
    uint64_t early_finds; /* before that */
    double score;
    unsigned splice_rounds;
    uint64_t mutants, changed, mutant_ns, finds;
};

struct sched {
    struct sched_settings settings;
    struct sched_status status;
    struct rng rng;
    struct span clock; /* executions so far, and the last time that we were told */
    uint64_t origin;   /* the time of the first visit */
    struct current_visit visit;

    /* The corpus. */
    seed_table seeds;
    struct table paths; /* checksum to id */
    double total_ns, total_edges;
    double favoured_log_ns;
    struct cover cover;
    uint64_t next_rebuild; /* the earliest time for it */
    id_array waiting;      /* includes every favoured seed that was never visited */

    double recent_ns, recent_finds; /* of mutants; both fade with each find */

    /* Cycles. */
    uint32_t cursor;
    bool cycle_grew, had_dry_cycle;

    /* Stages. */
    struct span stage_start, window_start;
    uint64_t stage_first_cycle, window_finds;
    struct plateau plateau;
    uint32_t pulls_left;
    struct pull pull;
    struct ranking ranking;
    struct bandit bandit;
    uint64_t next_offer; /* the execution before which no replacement is proposed */

    sched_reassess *reassess;
    void *context;
    uint32_t reassess_cursor;
    id_array scratch;
};

/* corpus.c */

/* Count the favoured and pending seeds again, after their flags have changed wholesale. */
void sched_recount_favoured(struct sched *sched);
/* Rebuild the favoured set, if it is stale and that would be a small share of the time. */
void sched_refresh_favoured(struct sched *sched);
/* The geometric mean of the favoured seeds' run times, which a few slow ones hardly move. */
double sched_typical_ns(const struct sched *sched);

/* stages.c */

/* Move on to the next pull or stage if it is due, and return the next seed that is not skipped.
 * Sets `*pulled` if the seed comes from the queue being pulled. */
uint32_t sched_choose(struct sched *sched, bool *pulled);
