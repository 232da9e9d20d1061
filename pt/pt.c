#include "pt/pt.h"

#include <errno.h>

#include "forkserver/common/channel.h"
#include "pt/code.h"
#include "pt/decoder.h"
#include "util/alloc.h"

#define FIRST_BUFFER   MIB
#define BUFFER_GROWTH  8
#define LARGEST_BUFFER (64 * MIB)
#define NO_JOB         AGENT_MARK_COUNT

/* What the present run has met so far. */
struct damage {
    bool overflowed, truncated, undecodable, empty;
    bool rewritable, unreadable, by_libipt;
    bool outside_filter; /* it mapped traced code that the hardware does not see */
};

struct pt {
    struct tracer tracer;
    struct source *source;
    struct code code;
    struct decoder *decoder;
    ring_scratch scratch;

    size_t buffer_size; /* asked for */
    size_t largest;     /* that the limits may allow */
    bool needs_event;   /* a new one, before the next ticket */
    bool was_empty;     /* there has been no mark since a run without one */

    /* Of the present ticket. */
    bool in_batch;
    bool cut;     /* the buffer has been full, so later packets do not count */
    uint32_t job; /* of the last mark */
    struct damage damage;
    bool stands[AGENT_MARK_COUNT];

    struct pt_stats stats;
};

static struct reports *reports_of(const struct pt *pt)
{
    return &pt->code.snapshot.channel->reports;
}

static int open_event(struct pt *pt, struct error *error)
{
    int status = pt->source->start(pt->source, pt->code.snapshot.pid, &pt->code.filter,
                                   pt->buffer_size, error);
    if (status < 0)
        return status;
    size_t size = pt->source->ring.page->aux_size;
    if (size < pt->buffer_size)
        pt->buffer_size = pt->largest = size;
    pt->stats.buffer_size = size;
    pt->needs_event = false;
    return 0;
}

static int attach(struct tracer *tracer, const struct snapshot *snapshot, struct error *error)
{
    struct pt *pt = (struct pt *)tracer;
    code_attach(&pt->code, snapshot, pt->source->filter_limit);
    snapshot->channel->orders.marking_return = pt->code.marking_return;
    if (!pt->code.marking_return)
        return error_set(error, -EPROTO, "Intel PT cannot read the target's code");
    return open_event(pt, error);
}

static int begin(struct tracer *tracer, bool batch, struct error *error)
{
    struct pt *pt = (struct pt *)tracer;
    bool was_cut = pt->cut;
    pt->in_batch = batch;
    pt->cut = false;
    pt->job = NO_JOB;
    pt->damage = (struct damage){0};
    if (batch)
        memset(pt->stands, 0, sizeof pt->stands);
    /* Either way, only new workers are traced. */
    if (pt->needs_event || source_is_left_behind(pt->source))
        return open_event(pt, error) ?: TRACER_REPLACE;
    if (!was_cut)
        return 0;
    ring_release(&pt->source->ring, ring_read(&pt->source->ring, &pt->scratch));
    pt->source->resume(pt->source);
    return TRACER_REPLACE;
}

static void tally(struct pt_stats *stats, struct damage damage)
{
    stats->runs++;
    stats->lossy += damage.overflowed || damage.truncated || damage.undecodable || damage.empty ||
                    damage.rewritable;
    stats->rewritable += damage.rewritable;
    stats->overflowed += damage.overflowed;
    stats->truncated += damage.truncated;
    stats->undecodable += damage.undecodable;
    stats->empty += damage.empty;
    stats->unreadable += damage.unreadable;
    stats->by_libipt += damage.by_libipt;
}

/* The present run has ended. `has_marks` says whether none is missing from it or right after it.
 * Returns what is to become of it, as a tracer's collect does. */
static int end_run(struct pt *pt, bool has_marks)
{
    struct damage damage = pt->damage;
    pt->damage = (struct damage){0};
    damage.empty = !has_marks && !damage.overflowed && !damage.truncated && !damage.undecodable;
    damage.rewritable = code_is_unwatched(&pt->code);
    tally(&pt->stats, damage);
    code_end_run(&pt->code);

    bool grows = damage.truncated && pt->stats.buffer_size < pt->largest;
    /* An empty trace may mean that the worker has been moved to another CPU. */
    pt->needs_event |= grows || damage.outside_filter || damage.empty;
    if (grows)
        pt->buffer_size = MIN(pt->stats.buffer_size * BUFFER_GROWTH, pt->largest);
    bool newly_empty = damage.empty && !pt->was_empty;
    pt->was_empty |= damage.empty;
    if (grows || damage.outside_filter || newly_empty)
        return TRACER_REPEAT;
    if (damage.overflowed || damage.undecodable)
        return TRACER_REPEAT_IF_NEW;
    return damage.truncated || damage.empty ? TRACER_LOSSY : 0;
}

/* Do for the present job of a batch what the agent does when it has the counts. `next` is the job
 * that follows it in the trace. */
static void end_job(struct pt *pt, uint32_t next)
{
    struct channel *channel = pt->code.snapshot.channel;
    struct run_result *result = &channel->reports.results[pt->job];
    struct counts_digest digest =
        counts_take(&channel->reports.counts, program_edge_count(pt->code.image.program),
                    channel->orders.seen[(unsigned)result->outcome % OUTCOME_COUNT]);
    bool has_marks = pt->job != NO_JOB && next == pt->job + 1;
    int verdict = end_run(pt, has_marks);
    if (!has_marks || pt->cut)
        return;
    result->checksum = digest.checksum;
    result->novel = digest.novel;
    result->lossy = verdict;
    pt->stands[pt->job] = verdict != TRACER_REPEAT; /* what is new is run again in any case */
}

static void pass_mark(struct pt *pt, uint32_t job)
{
    bool follows_run = pt->job != NO_JOB || pt->damage.overflowed || pt->damage.undecodable;
    if (pt->in_batch && follows_run)
        end_job(pt, job);
    pt->job = job;
    pt->was_empty = false;
}

static void decode(struct pt *pt, struct ring_slice slice)
{
    for (struct bytes rest = slice.trace; rest.size;) {
        pt->source->recording.code_in_doubt = code_is_in_doubt(&pt->code);
        struct decoded decoded = decoder_run(pt->decoder, rest, &reports_of(pt)->counts);
        pt->damage.overflowed |= decoded.overflows || slice.partial;
        pt->damage.undecodable |= decoded.errors > 0;
        pt->damage.unreadable |= decoded.unreadable > 0;
        pt->damage.by_libipt |= decoded.by_libipt;
        if (decoded.mark)
            pass_mark(pt, (uint32_t)(decoded.mark - AGENT_MARKS));
        rest = (struct bytes){rest.data + decoded.size, rest.size - decoded.size};
    }
}

static void drain(struct tracer *tracer)
{
    struct pt *pt = (struct pt *)tracer;
    if (pt->cut)
        return;
    struct ring_slice slice = ring_read(&pt->source->ring, &pt->scratch);
    decode(pt, slice);
    ring_release(&pt->source->ring, slice);
    pt->stats.bytes += slice.trace.size;
    pt->stats.wrapped_reads += slice.end > pt->stats.buffer_size;
    pt->damage.overflowed |= slice.partial;
    pt->damage.truncated = pt->cut = slice.truncated;
}

static int mapped(struct tracer *tracer, const struct layout *layout, struct error *error)
{
    (void)error;
    struct pt *pt = (struct pt *)tracer;
    drain(tracer); /* the packets so far belong to the code as it was */
    code_follow(&pt->code, layout);
    pt->damage.outside_filter |= !filter_passes_traced(&pt->source->recording.filter, layout);
    return 0;
}

static int collect(struct tracer *tracer, struct error *error)
{
    (void)error;
    struct pt *pt = (struct pt *)tracer;
    drain(tracer);
    return end_run(pt, pt->job != NO_JOB);
}

static const bool *collect_batch(struct tracer *tracer)
{
    struct pt *pt = (struct pt *)tracer;
    drain(tracer);
    end_job(pt, reports_of(pt)->next);
    return pt->stands;
}

static void destroy(struct tracer *tracer)
{
    struct pt *pt = (struct pt *)tracer;
    decoder_destroy(pt->decoder);
    pt->source->destroy(pt->source);
    image_clear(&pt->code.image);
    array_free(&pt->scratch);
    free(pt);
}

struct tracer *pt_tracer(struct program *program, struct source *source)
{
    struct pt *pt = alloc_zeroed(1, sizeof *pt);
    pt->tracer = (struct tracer){.name = source->name,
                                 .attach = attach,
                                 .begin = begin,
                                 .drain = drain,
                                 .mapped = mapped,
                                 .collect = collect,
                                 .collect_batch = collect_batch,
                                 .destroy = destroy};
    pt->source = source;
    pt->code.image.program = program;
    source->recording.marks = (struct address_range){AGENT_MARKS, AGENT_MARKS + AGENT_MARK_COUNT};
    pt->decoder = decoder_create(&pt->code.image, &source->recording, DECODER_MEMO_LIMIT);
    pt->buffer_size = FIRST_BUFFER;
    pt->largest = LARGEST_BUFFER;
    return &pt->tracer;
}

struct pt_stats pt_stats(const struct tracer *tracer)
{
    const struct pt *pt = (const struct pt *)tracer;
    struct pt_stats stats = pt->stats;
    stats.filters = pt->source->recording.filter.count;
    return stats;
}

void pt_resize_buffer(struct tracer *tracer, size_t size)
{
    struct pt *pt = (struct pt *)tracer;
    pt->buffer_size = size;
    pt->needs_event = true;
}
