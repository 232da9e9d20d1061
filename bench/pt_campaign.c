/* pt_campaign.c: linked into slime-pt around some of its calls, to keep the mutated inputs of a
 * campaign and their traces. At its end, a new decoder and libipt's block decoder each take the
 * traces in order, and the inputs run as native code. It prints one line of JSON. */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include "bench/pt_libipt.h"
#include "fuzz/run/tracing.h"
#include "pt/decoder.h"
#include "pt/reference.h"
#include "util/alloc.h"
#include "util/clock.h"

#define KEPT_BYTES  (256 * MIB)
#define ROUNDS      3
#define CHECK_EVERY 50 /* traces, since libipt's instruction decoder is slow */

__typeof__(decoder_create) __real_decoder_create, __wrap_decoder_create;
__typeof__(decoder_run) __real_decoder_run, __wrap_decoder_run;
__typeof__(executor_batch_run) __real_executor_batch_run, __wrap_executor_batch_run;
__typeof__(tracing_open) __real_tracing_open, __wrap_tracing_open;
__typeof__(tracing_close) __real_tracing_close, __wrap_tracing_close;

/* The wrapped functions have no room for a context. */
static struct {
    struct executor_options options;
    const struct tracing *tracing; /* the campaign's own, which is the first to be opened */
    struct image *image;
    const struct recording *recording;
    bool keeping;
    size_t size;
    ARRAY(struct bytes) traces, inputs;
} seen;

static struct bytes copy(struct bytes bytes)
{
    return (struct bytes){alloc_copy(bytes.data, bytes.size), bytes.size};
}

int __wrap_tracing_open(struct tracing *tracing, enum tracer_choice choice,
                        const struct executor_options *options, const input_list *files,
                        const struct notes *notes, struct error *error)
{
    int status = __real_tracing_open(tracing, choice, options, files, notes, error);
    if (!seen.tracing) {
        seen.options = *options;
        seen.options.sample = copy(options->sample);
        seen.tracing = tracing;
    }
    return status;
}

struct decoder *__wrap_decoder_create(struct image *image, const struct recording *recording,
                                      size_t memo_limit)
{
    seen.image = seen.image ?: image;
    seen.recording = seen.recording ?: recording;
    return __real_decoder_create(image, recording, memo_limit);
}

struct decoded __wrap_decoder_run(struct decoder *decoder, struct bytes trace,
                                  struct counts *counts)
{
    struct decoded decoded = __real_decoder_run(decoder, trace, counts);
    if (seen.keeping) {
        array_push(&seen.traces, copy((struct bytes){trace.data, decoded.size}));
        seen.size += decoded.size;
    }
    return decoded;
}

/* A batch with a hang is left out: how far that gets says only how fast the emulator is. */
int __wrap_executor_batch_run(struct executor *executor, struct run_result *results,
                              struct error *error)
{
    size_t traces_before = seen.traces.count;
    seen.keeping = executor == seen.tracing->executor && seen.size < KEPT_BYTES;
    int ran = __real_executor_batch_run(executor, results, error);
    for (int i = 0; i < ran; i++)
        seen.keeping &= results[i].outcome != OUTCOME_TIMEOUT;
    for (int i = 0; seen.keeping && i < ran; i++)
        array_push(&seen.inputs, copy(executor_batch_input(executor, i)));
    while (!seen.keeping && seen.traces.count > traces_before) {
        struct bytes dropped = seen.traces.items[--seen.traces.count];
        seen.size -= dropped.size;
        free((void *)dropped.data);
    }
    seen.keeping = false;
    return ran;
}

static void check_counts(void)
{
    AUTO_FREE struct counts *pair = alloc_zeroed(2, sizeof *pair);
    struct decoder *decoder = __real_decoder_create(seen.image, seen.recording, DECODER_MEMO_LIMIT);
    for (size_t i = 0; i < seen.traces.count; i += CHECK_EVERY) {
        __real_decoder_run(decoder, seen.traces.items[i], &pair[0]);
        reference_decode(seen.image, seen.recording, seen.traces.items[i], &pair[1]);
    }
    if (memcmp(pair[0].count, pair[1].count, sizeof pair->count) != 0)
        errx(1, "the counts differ from those of libipt's instruction decoder");
    decoder_destroy(decoder);
}

static uint64_t time_decoder(uint64_t *misses)
{
    AUTO_FREE struct counts *counts = alloc_zeroed(1, sizeof *counts);
    struct decoder *decoder = __real_decoder_create(seen.image, seen.recording, DECODER_MEMO_LIMIT);
    *misses = 0;
    uint64_t start = clock_cpu_ns();
    array_each (trace, &seen.traces)
        *misses += __real_decoder_run(decoder, *trace, counts).misses;
    uint64_t ns = clock_cpu_ns() - start;
    decoder_destroy(decoder);
    return ns;
}

static uint64_t count_packets(const struct pt_config *config)
{
    struct pt_packet_decoder *parser = pt_pkt_alloc_decoder(config);
    struct pt_packet packet;
    uint64_t count = 0;
    for (pt_pkt_sync_set(parser, 0); pt_pkt_next(parser, &packet, sizeof packet) > 0;)
        count += packet.type != ppt_pad;
    pt_pkt_free_decoder(parser);
    return count;
}

static void time_both(void)
{
    AUTO_FREE struct pt_config *configs = alloc_zeroed(seen.traces.count, sizeof *configs);
    uint64_t packets = 0;
    for (size_t i = 0; i < seen.traces.count; i++) {
        configs[i] = reference_config(seen.recording, seen.traces.items[i]);
        packets += count_packets(&configs[i]);
    }
    struct peer peer;
    uint64_t misses;
    printf("\"rounds\": [");
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t ours = time_decoder(&misses);
        peer_init(&peer, seen.image);
        uint64_t start = clock_cpu_ns();
        for (size_t i = 0; i < seen.traces.count; i++)
            peer_decode(&peer, &configs[i]);
        printf("%s[%lu, %lu]", round ? ", " : "", ours, clock_cpu_ns() - start);
    }
    printf("], \"misses\": %lu, \"libipt_errors\": %lu, \"packets\": %lu, ", misses, peer.errors,
           packets);
    for (size_t i = 0; i < seen.traces.count; i++)
        free(configs[i].begin);
}

/* The least time inside the target, and that of whole batches with their resets. */
static void time_native(void)
{
    struct executor *executor;
    struct error error;
    seen.options.tracer = NULL;
    if (executor_open(&executor, &seen.options, &error) < 0)
        errx(1, "%s", error.message);
    AUTO_FREE uint64_t *least = alloc_zeroed(seen.inputs.count, sizeof *least);
    for (size_t run = 0; run < ROUNDS * seen.inputs.count; run++) {
        size_t index = run % seen.inputs.count;
        struct run_result result;
        if (executor_run(executor, seen.inputs.items[index], 0, &result, NULL, &error) < 0)
            errx(1, "%s", error.message);
        least[index] = run == index ? result.ns : MIN(least[index], result.ns);
    }
    uint64_t whole_ns = UINT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t run_ns;
        if (race_pace(executor, seen.inputs.items, seen.inputs.count, 0, &run_ns, &error) < 0)
            errx(1, "%s", error.message);
        whole_ns = MIN(whole_ns, run_ns * seen.inputs.count);
    }
    executor_close(executor);
    uint64_t ns = 0;
    for (size_t i = 0; i < seen.inputs.count; i++)
        ns += least[i];
    printf("\"native_ns\": %lu, \"target_ns\": %lu", whole_ns, ns);
}

void __wrap_tracing_close(struct tracing *tracing)
{
    if (tracing == seen.tracing && seen.traces.count) {
        check_counts();
        printf("{\"inputs\": %zu, ", seen.inputs.count);
        time_both();
        time_native();
        puts("}");
    }
    __real_tracing_close(tracing);
}
