/* distill.h: chooses few and small inputs that together keep all the coverage of many. */
#pragma once
#include "props/counts.h"
#include "util/array.h"

struct distill_input {
    size_t tag;
    size_t first, count; /* in `features` */
    bool needed;
};

/* A feature is an edge with one class of count, or just an edge. Zero all but `edges_only`. */
struct distill {
    bool edges_only;
    ARRAY(struct distill_input) inputs;
    ARRAY(uint32_t) features; /* edge id * 8 + the class's bit number */
    uint32_t feature_limit;
};

/* Offer inputs from the smallest up, with tags in order of size; clear `seen` to start over from a
 * small one. One is remembered, under `tag`, only if it has a feature that `seen` (as in
 * executor_seen()) lacks; its features are then added to `seen`. */
void distill_offer(struct distill *distill, size_t tag, struct hits hits, uint8_t *seen);

/* Set `needed` so that no needed input can be left out without losing a feature. */
void distill_choose(struct distill *distill);

void distill_free(struct distill *distill);
