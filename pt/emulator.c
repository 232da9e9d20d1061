#include "pt/emulator.h"

#include <sys/user.h>

#include "pt/encoder.h"
#include "util/alloc.h"

#define DATA_SIZE PAGE_SIZE

struct emulator {
    struct source source;
    struct noise noise;
    struct encoder *encoder;
    uint64_t head; /* of AUX, ahead of the published one while the target runs */
    bool full;     /* the event is disabled until it is resumed */
};

static void write_packets(void *context, struct bytes packets)
{
    struct emulator *emulator = context;
    const struct ring *ring = &emulator->source.ring;
    size_t ring_size = ring->page->aux_size;
    size_t room = emulator->full ? 0 : ring_size - (emulator->head - ring->page->aux_tail);
    size_t size = MIN(packets.size, room);
    size_t start = emulator->head & (ring_size - 1);
    size_t before_wrap = MIN(size, ring_size - start);
    memcpy(ring->aux + start, packets.data, before_wrap);
    memcpy(ring->aux, packets.data + before_wrap, size - before_wrap);
    emulator->head += size;
    emulator->full |= size < packets.size;
}

void emulator_add(void *source, const struct branch *branches, size_t count)
{
    struct emulator *emulator = source;
    if (!emulator->full)
        encoder_add(emulator->encoder, branches, count);
}

void emulator_stop(struct source *source)
{
    struct emulator *emulator = (struct emulator *)source;
    struct perf_event_mmap_page *page = source->ring.page;
    encoder_stop(emulator->encoder);
    struct ring_aux_record record = {{PERF_RECORD_AUX, 0, sizeof record},
                                     page->aux_head,
                                     emulator->head - page->aux_head,
                                     emulator->full ? PERF_AUX_FLAG_TRUNCATED : 0};
    page->aux_head = emulator->head;
    if (page->data_head - page->data_tail == DATA_SIZE)
        return;
    memcpy((uint8_t *)page + page->data_offset + page->data_head % DATA_SIZE, &record,
           sizeof record);
    page->data_head += sizeof record;
}

bool emulator_is_past_watermark(const struct source *source)
{
    const struct perf_event_mmap_page *page = source->ring.page;
    return ((const struct emulator *)source)->head - page->aux_head >=
           page->aux_size / RING_REGIONS;
}

static void release(struct emulator *emulator)
{
    free(emulator->source.ring.page);
    free(emulator->source.ring.aux);
}

static void resume(struct source *source)
{
    struct emulator *emulator = (struct emulator *)source;
    if (emulator->encoder)
        encoder_destroy(emulator->encoder);
    emulator->encoder =
        encoder_create(&emulator->noise, &source->recording.filter, write_packets, emulator);
    emulator->full = false;
}

static int start(struct source *source, pid_t pid, const struct filter *filter, size_t aux_size,
                 struct error *error)
{
    (void)pid, (void)error;
    struct emulator *emulator = (struct emulator *)source;
    release(emulator);
    source->recording.filter = *filter;
    source->ring = (struct ring){alloc_zeroed(PAGE_SIZE + DATA_SIZE, 1), alloc_zeroed(aux_size, 1)};
    *source->ring.page = (struct perf_event_mmap_page){.data_offset = PAGE_SIZE,
                                                       .data_size = DATA_SIZE,
                                                       .aux_offset = PAGE_SIZE + DATA_SIZE,
                                                       .aux_size = aux_size};
    emulator->head = 0;
    resume(source);
    return 0;
}

static void destroy(struct source *source)
{
    struct emulator *emulator = (struct emulator *)source;
    if (emulator->encoder)
        encoder_destroy(emulator->encoder);
    release(emulator);
    free(source);
}

struct source *emulator_create(struct noise noise)
{
    struct emulator *emulator = alloc_zeroed(1, sizeof *emulator);
    emulator->source = (struct source){.name = "pt-emulated",
                                       .cpu = SOURCE_ANY_CPU,
                                       .filter_limit = noise.filter_limit,
                                       .recording.cpu = noise.cpu,
                                       .start = start,
                                       .resume = resume,
                                       .destroy = destroy};
    emulator->noise = noise;
    return &emulator->source;
}
