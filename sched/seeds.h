/* seeds.h: all the scheduler's seeds, their totals, and which of them are favoured. */
#pragma once
#include "sched/cover.h"
#include "sched/status.h"
#include "util/rng.h"
#include "util/table.h"

/* Starts zeroed but for `status`. */
struct seeds {
    struct sched_status *status; /* borrowed; its counts of seeds are kept up to date */
    seed_table table;
    struct table paths; /* checksum to id */
    double total_ns, total_edges;
    double favoured_log_ns;
    struct cover cover;
    uint64_t next_rebuild; /* the earliest time for it */
    id_array waiting;      /* includes every favoured seed that was never visited */
    id_array scratch;
};

void seeds_add(struct seeds *seeds, const struct seed_facts *facts);

/* Put a new seed in the place of `old`, and return it. */
struct seed *seeds_replace(struct seeds *seeds, uint32_t old, const struct seed_facts *facts);

/* Take a seed's new size and run time. */
void seeds_revise(struct seeds *seeds, uint32_t id, size_t size, uint64_t ns);

/* The depth that a child of that seed has. `parent` may be SEED_NONE. */
uint32_t seeds_child_depth(const struct seeds *seeds, uint32_t parent);

/* Count the favoured and pending seeds again, after their flags have changed wholesale. */
void seeds_recount_favoured(struct seeds *seeds);

/* Rebuild the favoured set, if it is stale and that would be a small share of the time. */
void seeds_refresh_favoured(struct seeds *seeds, uint64_t now);

/* The geometric mean of the favoured seeds' run times, which a few slow ones hardly move. */
double seeds_typical_ns(const struct seeds *seeds);

/* Take a seed off the waiting list, which must not be empty. SEED_NONE if it has had its visit. */
uint32_t seeds_take_waiting(struct seeds *seeds, struct rng *rng);

/* A live seed at random. With `prefer_favoured`, half of them are drawn from the favoured. */
uint32_t seeds_draw(const struct seeds *seeds, bool prefer_favoured, struct rng *rng);

void seeds_free(struct seeds *seeds);
