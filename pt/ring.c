#include "pt/ring.h"

#include <string.h>

static void copy_out(void *out, const uint8_t *ring, uint64_t ring_size, uint64_t position,
                     size_t size)
{
    size_t start = position & (ring_size - 1);
    size_t before_wrap = MIN(size, ring_size - start);
    memcpy(out, ring + start, before_wrap);
    memcpy((uint8_t *)out + before_wrap, ring, size - before_wrap);
}

/* Returns where the first truncation has cut the trace. Packets may follow it, after a gap. */
static uint64_t take_records(struct perf_event_mmap_page *page, struct ring_slice *slice)
{
    const uint8_t *data = (const uint8_t *)page + page->data_offset;
    /* Acquire: what lies below a head must be visible before we read it. */
    uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
    uint64_t cut = UINT64_MAX;
    struct ring_aux_record record;
    for (uint64_t at = page->data_tail; at < head; at += record.header.size) {
        copy_out(&record, data, page->data_size, at, sizeof record);
        if (record.header.type == PERF_RECORD_AUX) {
            if (record.flags & PERF_AUX_FLAG_TRUNCATED)
                cut = MIN(cut, record.offset + record.size);
            slice->partial |= (record.flags & PERF_AUX_FLAG_PARTIAL) != 0;
        }
        if (record.header.size < sizeof record.header)
            break;
    }
    /* The kernel reports a loss only with the next record that fits, which is too late. In a full
     * ring, the one that it dropped may have been that of a truncation. */
    bool is_full = head - page->data_tail + 4 * sizeof record > page->data_size;
    slice->truncated = cut != UINT64_MAX || is_full;
    __atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);
    return cut;
}

struct ring_slice ring_read(const struct ring *ring, ring_scratch *scratch)
{
    struct perf_event_mmap_page *page = ring->page;
    struct ring_slice slice = {.end = __atomic_load_n(&page->aux_head, __ATOMIC_ACQUIRE)};
    uint64_t cut = take_records(page, &slice);
    uint64_t head = MAX(MIN(slice.end, cut), page->aux_tail);
    size_t start = page->aux_tail & (page->aux_size - 1);
    size_t size = MIN(head - page->aux_tail, page->aux_size);
    slice.trace = (struct bytes){ring->aux + start, size};
    if (start + size > page->aux_size) {
        array_reserve(scratch, size);
        copy_out(scratch->items, ring->aux, page->aux_size, start, size);
        slice.trace.data = scratch->items;
    }
    return slice;
}

void ring_release(const struct ring *ring, struct ring_slice slice)
{
    __atomic_store_n(&ring->page->aux_tail, slice.end, __ATOMIC_RELEASE);
}
