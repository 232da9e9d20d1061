/* recording.h: what a decoder must know about how a trace was recorded. */
#pragma once
#include <intel-pt.h>

#include "util/base.h"

#define FILTER_LIMIT 4 /* address ranges in any CPU */

struct address_range {
    uint64_t start, end; /* `end` is outside */
};

static inline bool address_range_holds(struct address_range range, uint64_t address)
{
    return address - range.start < range.end - range.start;
}

/* The hardware's address filter. With no ranges, everything is traced. */
struct filter {
    struct address_range ranges[FILTER_LIMIT];
    unsigned count;
};

/* Whether all of `range` is traced. */
bool filter_covers(const struct filter *filter, struct address_range range);

/* Make a filter that has ranges, or is still to get its first, cover `range` too. To stay within
 * `limit` ranges, the closest ones are merged; a limit of 0 leaves it without any. */
void filter_add(struct filter *filter, struct address_range range, unsigned limit);

struct recording {
    struct pt_cpu cpu; /* zeroed if unknown */
    struct filter filter;
    struct address_range marks; /* a branch to one of these divides the trace */
    bool code_in_doubt;         /* other code may have run at the image's addresses */
};

/* The CPU that we run on. */
struct pt_cpu recording_this_cpu(void);

/* The errata of `cpu`; those of recent models if libipt does not know it. */
struct pt_errata recording_errata(const struct pt_cpu *cpu);

/* For a libipt decoder of the `size` bytes at `trace`. */
struct pt_config recording_config(const struct recording *recording, uint8_t *trace, size_t size);
