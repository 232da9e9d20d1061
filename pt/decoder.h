/* decoder.h: turns Intel PT packets into edge counts.
 *
 * The counts are those of libipt's instruction decoder (pt/reference.h). Most come from a memo of
 * earlier packets; a trace with anything that the memo is unsure of, such as return compression,
 * 32-bit code or damage, goes to libipt as a whole. In one way the memo does better: after code
 * that the image lacks, it goes on at the next IP, where libipt waits for a PSB. */
#pragma once
#include "props/counts.h"
#include "pt/image.h"
#include "pt/recording.h"

/* Steps in the memo, which then takes about 40 MiB. */
#define DECODER_MEMO_LIMIT ((size_t)1 << 18)

/* What became of one trace. */
struct decoded {
    size_t size;         /* of the part that was taken */
    uint64_t mark;       /* the address of the one that comes next; 0 if all was taken */
    uint64_t overflows;  /* gaps where the CPU dropped packets */
    uint64_t errors;     /* places where libipt had to skip to the next PSB */
    uint64_t unreadable; /* times that the memo skipped code that the image lacks */
    uint64_t misses;     /* packets that the memo had to learn */
    uint64_t phrases;    /* runs of packets that it took in one step */
    bool by_libipt;      /* the memo gave up */
};

struct decoder;

/* Borrows both. They may change between traces. */
struct decoder *decoder_create(struct image *image, const struct recording *recording,
                               size_t memo_limit);
void decoder_destroy(struct decoder *decoder);

/* Add the edges of `trace` to `counts`, up to the next mark. It starts with a PSB, with a mark, or
 * where tracing was off. A branch right before an overflow or the end of the data is left out. If
 * the code is in doubt, a trace that does not fit it adds nothing. Any bytes are safe. */
struct decoded decoder_run(struct decoder *decoder, struct bytes trace, struct counts *counts);
