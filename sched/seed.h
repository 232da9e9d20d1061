/* seed.h: the scheduler's record of one input. */
#pragma once
#include "sched/facts.h"
#include "util/array.h"

/* The edges from 64 * index on, a bit for each. */
struct __attribute__((packed)) edge_word {
    uint32_t index;
    uint64_t bits;
};

/* What cannot be measured again, and so is saved for a resumed campaign. */
struct seed_history {
    uint64_t mutants, changed; /* changed: exited normally by another path */
    uint64_t executions;       /* of all kinds, in all stages */
    uint32_t finds;
    uint32_t interesting; /* the finds outside Exploitation */
    uint32_t depth;
    uint32_t late;    /* see energy_score */
    uint32_t updates; /* that it has been through */
    uint32_t visits;  /* those skipped apart */
};

struct seed {
    bool live; /* false in a gap between ids, and once replaced */
    bool favoured;
    bool keep_size;  /* it was chosen for being long or slow, which trimming would undo */
    uint32_t queues; /* a bit for each queue that the last Update put it in */
    uint64_t checksum;
    struct seed_history history;
    double values[PROPERTY_COUNT];
    struct edge_word *words; /* ascending, none of them empty */
    uint32_t word_count;
};

typedef ARRAY(struct seed) seed_table; /* by id */
typedef ARRAY(uint32_t) id_array;

/* Fill a zeroed seed. */
void seed_init(struct seed *seed, const struct seed_facts *facts, uint32_t depth);

/* Release its memory and leave it zeroed. */
void seed_clear(struct seed *seed);

/* Set the properties that follow from an input's size and run time. */
void seed_set_cost(double *values, size_t size, uint64_t ns);

/* Set the properties that follow from its history. */
void seed_apply_history(struct seed *seed);

/* Its edges, written to `storage`. */
struct edge_list seed_edges(const struct seed *seed, id_array *storage);
