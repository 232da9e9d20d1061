/* code.h: the target's code, as runs map it, replace it and rewrite it. */
#pragma once
#include "forkserver/tracer.h"
#include "pt/image.h"
#include "pt/recording.h"

/* Zeroed but for the image's program, it is ready for code_attach(). */
struct code {
    struct snapshot snapshot;
    struct image image;
    struct filter filter; /* passes all traced code seen so far, and the marking return */
    unsigned filter_limit;
    uint64_t marking_return; /* a `ret` in the snapshot's code, or 0 if none can be read */
    bool snapshot_is_writable;

    /* What the present run has done. */
    bool replaced;  /* code is not what the next run will have at its address */
    bool writable;  /* a module's code may change without a report */
    bool unwatched; /* and still could at the latest report */
    bool untold;    /* more may have changed than a report holds */
};

void code_attach(struct code *code, const struct snapshot *snapshot, unsigned filter_limit);

/* A process of the present run has reported `layout`, and waits for the answer. */
void code_follow(struct code *code, const struct layout *layout);

/* The next run starts from the snapshot's code again. */
void code_end_run(struct code *code);

/* Whether the present run may have had other code than the image's at some address. */
bool code_is_in_doubt(const struct code *code);

/* Whether the present run has left a module's code writable, or may have changed more of it than a
 * report holds. Its trace may then fit the image and still be wrong. */
bool code_is_unwatched(const struct code *code);

/* Whether `filter` passes all the traced code of `layout`. */
bool filter_passes_traced(const struct filter *filter, const struct layout *layout);
