/* novelty.h: decides whether an input's coverage is really new. It runs the input again, also in
 * fresh workers, learns which edges vary by themselves, and notices an unfaithful reset. */
#pragma once
#include "forkserver/executor.h"
#include "util/array.h"

/* What an input does, as far as its runs agree. */
struct assessment {
    struct run_result result; /* with the least time; `novel` counts only edges that never varied */
    struct hits hits;         /* valid until the next call */
    bool new_edge;            /* not just a new count */
    bool varies;
};

enum scrutiny {
    SCRUTINY_LIGHT,  /* one more run, unless that disagrees: for inputs already in the queue */
    SCRUTINY_IF_NEW, /* fresh workers too, if the input looks new */
    SCRUTINY_FRESH,  /* fresh workers in any case */
};

struct novelty_totals {
    uint64_t edges;     /* taken by some input in the queue */
    uint64_t unstable;  /* of those, the ones that varied between runs of one input */
    uint64_t open_ends; /* sides of branches that are known but not taken */
    uint64_t cold_ns;   /* how much longer a run usually takes in a new worker */
    bool unfaithful;    /* runs after an in-place reset keep differing from those in new workers */
};

struct novelty;

/* Runs with the outcome `wanted` are those that belong in the queue. */
struct novelty *novelty_create(struct executor *executor, const struct program *program,
                               enum outcome wanted);
void novelty_destroy(struct novelty *novelty);

/* Examine `input`, whose run in the warm worker gave `first`, with the wanted outcome. If the
 * assessment has another outcome, a later run ended that way. */
int novelty_examine(struct novelty *novelty, struct bytes input, const struct run_result *first,
                    enum scrutiny scrutiny, struct assessment *assessment, struct error *error);

/* Take one run in a fresh worker at its word, whatever its outcome. */
int novelty_glance(struct novelty *novelty, struct bytes input, struct assessment *assessment,
                   struct error *error);

/* A run in the warm worker crashed, and the same input did not in a fresh one. */
void novelty_doubt_reset(struct novelty *novelty);

/* An input with these edges has entered the queue. */
void novelty_accept(struct novelty *novelty, struct hits hits);

/* Tell the executor that runs which time out are no news for these edges, up to these counts. */
void novelty_accept_timeout(struct novelty *novelty, struct hits hits);

const struct novelty_totals *novelty_totals(const struct novelty *novelty);

/* For each of `*count` edge ids, how many inputs in the queue take it. */
const uint32_t *novelty_inputs(const struct novelty *novelty, size_t *count);

/* What a fresh run that has taken `ns` costs the campaign in all. */
uint64_t novelty_fresh_cost(const struct novelty *novelty, uint64_t ns);
