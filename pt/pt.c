#include "pt/pt.h"

#include "pt/decoder.h"
#include "util/alloc.h"

#define FIRST_BUFFER   MIB
#define BUFFER_GROWTH  8
#define LARGEST_BUFFER (64 * MIB)
/* Repeats of one input for losses that come by chance. */
#define CHANCE_REPEATS 2

/* What the present run has suffered so far. */
struct damage {
    bool overflowed, truncated, undecodable;
    bool outside_filter; /* it mapped traced code that the hardware does not see */
};

struct pt {
    struct tracer tracer;
    struct source *source;
    struct snapshot snapshot;
    struct image image;
    struct decoder *decoder;
    ring_scratch scratch;

    struct filter filter; /* covers all traced code seen so far */
    size_t buffer_size;   /* asked for */
    struct damage damage;
    bool remapped;        /* this run has replaced code */
    struct counts *early; /* from before it did */
    unsigned repeats;
    struct pt_stats stats;
};

/* Returns whether the filter in force misses any traced code of `layout`. */
static bool widen_filter(struct pt *pt, const struct layout *layout)
{
    bool missed = false;
    array_each (mapping, &layout->mappings) {
        if (!mapping->module || !mapping->module->traced)
            continue;
        struct address_range range = {mapping->start, mapping->end};
        filter_add(&pt->filter, range, pt->source->filter_limit);
        missed |= !filter_covers(&pt->source->recording.filter, range);
    }
    return missed;
}

static int restart(struct pt *pt, struct error *error)
{
    return pt->source->start(pt->source, pt->snapshot.pid, &pt->filter, pt->buffer_size, error);
}

static int attach(struct tracer *tracer, const struct snapshot *snapshot, struct error *error)
{
    struct pt *pt = (struct pt *)tracer;
    pt->snapshot = *snapshot;
    image_clear(&pt->image);
    image_add_layout(&pt->image, snapshot->layout, snapshot->memory);
    pt->damage = (struct damage){0};
    pt->filter = (struct filter){0};
    widen_filter(pt, snapshot->layout);
    if (pt->remapped) {
        free(pt->early);
        pt->early = NULL;
        pt->remapped = false;
    }
    return restart(pt, error);
}

static void decode_ring(struct pt *pt, struct counts *counts)
{
    struct ring_slice slice = ring_take(&pt->source->ring, &pt->scratch);
    struct decoded decoded = decoder_run(pt->decoder, slice.trace, counts);
    pt->stats.bytes += slice.trace.size;
    pt->damage.truncated |= slice.truncated;
    pt->damage.overflowed |= decoded.overflows || slice.partial;
    pt->damage.undecodable |= decoded.errors > 0;
}

static int mapped(struct tracer *tracer, const struct layout *layout, struct error *error)
{
    (void)error;
    struct pt *pt = (struct pt *)tracer;
    if (image_conflicts(&pt->image, layout)) {
        /* The packets so far belong to the code that is about to go. */
        if (!pt->early)
            pt->early = alloc_zeroed(1, sizeof *pt->early);
        decode_ring(pt, pt->early);
        pt->remapped = true;
    }
    image_add_layout(&pt->image, layout, -1);
    pt->damage.outside_filter |= widen_filter(pt, layout);
    return 0;
}

static void undo_remapping(struct pt *pt, struct counts *counts)
{
    for (uint32_t id = 0; id < program_edge_count(pt->image.program); id++) {
        if (pt->early->count[id])
            counts_add(counts, id, pt->early->count[id]);
        pt->early->count[id] = 0;
    }
    image_add_layout(&pt->image, pt->snapshot.layout, pt->snapshot.memory);
    pt->remapped = false;
}

/* A new event reaches only new workers. It is also the one sure way out of a truncation, since the
 * kernel may disable the old one at any later time. */
static int recover(struct pt *pt, struct damage damage, struct error *error)
{
    size_t had = pt->source->ring.page->aux_size;
    if (damage.truncated)
        pt->buffer_size = MIN(had * BUFFER_GROWTH, LARGEST_BUFFER);
    int status = restart(pt, error);
    if (status < 0)
        return status;
    pt->buffer_size = pt->source->ring.page->aux_size;
    return damage.outside_filter || pt->buffer_size > had ? TRACER_REPEAT : TRACER_REPLACE;
}

static int collect(struct tracer *tracer, struct counts *counts, struct error *error)
{
    struct pt *pt = (struct pt *)tracer;
    decode_ring(pt, counts);
    if (pt->remapped)
        undo_remapping(pt, counts);

    struct damage damage = pt->damage;
    pt->damage = (struct damage){0};
    bool by_chance = damage.overflowed || damage.undecodable;
    pt->stats.overflowed += damage.overflowed;
    pt->stats.truncated += damage.truncated;
    pt->stats.undecodable += damage.undecodable;
    pt->stats.lossy += by_chance || damage.truncated;

    if (damage.truncated || damage.outside_filter)
        return recover(pt, damage, error);
    pt->repeats = by_chance && pt->repeats < CHANCE_REPEATS ? pt->repeats + 1 : 0;
    return pt->repeats ? TRACER_REPEAT : 0;
}

static void destroy(struct tracer *tracer)
{
    struct pt *pt = (struct pt *)tracer;
    decoder_destroy(pt->decoder);
    pt->source->destroy(pt->source);
    image_clear(&pt->image);
    array_free(&pt->scratch);
    free(pt->early);
    free(pt);
}

struct tracer *pt_tracer(struct program *program, struct source *source)
{
    struct pt *pt = alloc_zeroed(1, sizeof *pt);
    pt->tracer = (struct tracer){.name = source->name,
                                 .attach = attach,
                                 .mapped = mapped,
                                 .collect = collect,
                                 .destroy = destroy};
    pt->source = source;
    pt->image.program = program;
    pt->decoder = decoder_create(&pt->image, &source->recording, DECODER_MEMO_LIMIT);
    pt->buffer_size = FIRST_BUFFER;
    return &pt->tracer;
}

struct pt_stats pt_stats(const struct tracer *tracer)
{
    const struct pt *pt = (const struct pt *)tracer;
    struct pt_stats stats = pt->stats;
    stats.buffer_size = pt->buffer_size;
    stats.filters = pt->source->recording.filter.count;
    return stats;
}
