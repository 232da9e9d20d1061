/* ring.h: reads the two rings of a perf event: AUX with the packets, and data with the records that
 * say whether any were lost. It makes no system call. */
#pragma once
#include <linux/perf_event.h>

#include "util/array.h"

/* The parts into which the kernel is asked to divide AUX. It interrupts the run after each. */
#define RING_REGIONS 8

/* Borrows the mappings. The data ring follows `page`, which gives both sizes. */
struct ring {
    struct perf_event_mmap_page *page;
    uint8_t *aux;
};

/* A PERF_RECORD_AUX, for which the kernel's header has no struct. */
struct ring_aux_record {
    struct perf_event_header header;
    uint64_t offset, size, flags;
};

struct ring_slice {
    struct bytes trace; /* valid until it is released */
    uint64_t end;       /* the ring's head */
    bool truncated;     /* the ring was full after these packets; the kernel stops the event */
    bool partial;       /* a hypervisor has left gaps */
};

typedef ARRAY(uint8_t) ring_scratch;

/* All that is unread, on the CPU that is traced. A slice that wraps is copied to `scratch`. */
struct ring_slice ring_read(const struct ring *ring, ring_scratch *scratch);

/* Let the kernel write over it. */
void ring_release(const struct ring *ring, struct ring_slice slice);
