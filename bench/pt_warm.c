/* pt_warm.c: linked into slime-pt around decoder_run(), so that `decode` also times its trace,
 * warm, against libipt's block decoder. It prints the figures as one line of JSON on standard
 * error. */
#include <stdio.h>

#include "bench/pt_libipt.h"
#include "pt/decoder.h"
#include "pt/reference.h"
#include "util/alloc.h"
#include "util/clock.h"

#define ROUNDS   5
#define ROUND_NS (200 * NS_PER_MS)

__typeof__(decoder_create) __real_decoder_create, __wrap_decoder_create;
__typeof__(decoder_run) __real_decoder_run, __wrap_decoder_run;

/* The wrapped functions have no room for a context. */
static struct image *seen_image;
static const struct recording *seen_recording;

struct decoder *__wrap_decoder_create(struct image *image, const struct recording *recording,
                                      size_t memo_limit)
{
    seen_image = image;
    seen_recording = recording;
    return __real_decoder_create(image, recording, memo_limit);
}

/* Nanoseconds for one pass of `statement`. Reading the clock is a system call, so it is rare. */
#define TIME(result, statement)                                                                    \
    do {                                                                                           \
        uint64_t start = clock_cpu_ns();                                                           \
        uint64_t passes = 0;                                                                       \
        while (clock_cpu_ns() - start < ROUND_NS)                                                  \
            for (uint64_t batch = 1 + passes / 8; batch--; passes++)                               \
                (statement);                                                                       \
        (result) = (double)(clock_cpu_ns() - start) / (double)passes;                              \
    } while (0)

struct decoded __wrap_decoder_run(struct decoder *decoder, struct bytes trace,
                                  struct counts *counts)
{
    AUTO_FREE struct counts *ignored = alloc_zeroed(1, sizeof *ignored);
    struct pt_config config = reference_config(seen_recording, trace);
    struct peer peer;
    peer_init(&peer, seen_image);
    peer_decode(&peer, &config);
    __real_decoder_run(decoder, trace, ignored);

    printf("{\"bytes\": %zu, \"rounds\": [", trace.size);
    for (int round = 0; round < ROUNDS; round++) {
        double ours;
        double theirs;
        TIME(ours, __real_decoder_run(decoder, trace, ignored));
        TIME(theirs, peer_decode(&peer, &config));
        printf("%s[%.0f, %.0f]", round ? ", " : "", ours, theirs);
    }
    puts("]}");
    free(config.begin);
    return __real_decoder_run(decoder, trace, counts);
}
