/* reduction.h: minimizes an input of any route, one trial at a time, as shrink.h does for bytes.
 * From a server's it drops whole messages, shrinks each of the rest, and then drops again. */
#pragma once
#include "forkserver/target.h"
#include "fuzz/crash/shrink.h"

struct reduction {
    struct shrink shrink; /* of the input, or of one message */
    bool has_messages;
    uint8_t *data, *trial; /* the best so far, and the last that was tried */
    size_t size, trial_size;
    enum {
        REDUCE_DROPPING,
        REDUCE_SHRINKING,
        REDUCE_DROPPING_AGAIN,
    } phase;
    size_t span; /* how many messages a trial drops */
    size_t end;  /* the index after the next that are dropped, or after the one that is shrunk */
};

void reduction_start(struct reduction *reduction, const struct target *target, struct bytes input);
/* Leaves it zeroed. */
void reduction_free(struct reduction *reduction);

bool reduction_next(struct reduction *reduction, struct bytes *trial);
void reduction_accept(struct reduction *reduction);
/* Its data is NULL for one that is zeroed. */
struct bytes reduction_best(const struct reduction *reduction);
