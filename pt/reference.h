/* reference.h: edge counts from libipt's instruction decoder alone: slow, and the authority. */
#pragma once
#include "props/counts.h"
#include "pt/image.h"
#include "pt/recording.h"

struct reference_totals {
    uint64_t instructions;
    uint64_t conditional, indirect; /* branches whose destination is in the trace */
    uint64_t overflows;
    uint64_t errors; /* each skips to the next PSB */
};

/* As decoder_run() (pt/decoder.h), on a trace with no mark but at its start. */
struct reference_totals reference_decode(struct image *image, const struct recording *recording,
                                         struct bytes trace, struct counts *counts);

/* A copy of `trace` that libipt can start on, since it needs a PSB where the CPU sends none. The
 * caller frees `begin`. */
struct pt_config reference_config(const struct recording *recording, struct bytes trace);

/* Where the first PSB of `trace` is, or its size. */
size_t reference_first_psb(struct bytes trace);
