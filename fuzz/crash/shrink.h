/* shrink.h: minimizes an input one trial at a time, so that the caller decides when to go on.
 *
 *     while (shrink_next(&shrink, &trial))
 *         if (still_shows_it(trial))
 *             shrink_accept(&shrink);
 *
 * It cuts out ever smaller parts, then from a short input any part at all, and then turns what it
 * can of the rest into '0'. */
#pragma once
#include "util/base.h"

enum shrink_phase {
    SHRINK_HALVING,
    SHRINK_SWEEPING,
    SHRINK_BLANKING,
};

struct shrink {
    uint8_t *data; /* the best so far */
    size_t size;

    uint8_t *trial;
    size_t trial_size;
    enum shrink_phase phase;
    size_t span;    /* how many bytes a trial changes; 0 when there is nothing left to try */
    size_t end;     /* of the next span: they go from the end of the input to its start */
    bool shortened; /* in this round */
};

void shrink_start(struct shrink *shrink, struct bytes input);
/* Leaves it zeroed. */
void shrink_free(struct shrink *shrink);

/* The next input to try, valid until the next call; false when there is none. */
bool shrink_next(struct shrink *shrink, struct bytes *trial);
/* The last trial is as good as the best. */
void shrink_accept(struct shrink *shrink);

static inline struct bytes shrink_best(const struct shrink *shrink)
{
    return (struct bytes){shrink->data, shrink->size};
}
