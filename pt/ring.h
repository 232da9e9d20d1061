/* ring.h: reads the two rings of a perf event: AUX with the packets, and data with the records that
 * say whether any were lost. It makes no system call. */
#pragma once
#include <linux/perf_event.h>

#include "util/array.h"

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
    struct bytes trace; /* valid until tracing goes on */
    bool truncated;     /* the ring was full, and the kernel has stopped the event */
    bool partial;       /* a hypervisor has left gaps */
};

typedef ARRAY(uint8_t) ring_scratch;

/* Take all that is unread, while tracing is stopped. A slice that wraps is copied to `scratch`. */
struct ring_slice ring_take(const struct ring *ring, ring_scratch *scratch);
