/* pt_peer.c: linked into slime-pt in place of decoder_run(), so that `decode` is the same command
 * around libipt's block decoder. That counts no edges, so it prints none. */
#include "bench/pt_libipt.h"
#include "pt/decoder.h"

__typeof__(decoder_create) __real_decoder_create, __wrap_decoder_create;
__typeof__(decoder_run) __wrap_decoder_run;

/* The wrapped functions have no room for a context. */
static struct peer peer;
static const struct recording *seen_recording;

struct decoder *__wrap_decoder_create(struct image *image, const struct recording *recording,
                                      size_t memo_limit)
{
    peer_init(&peer, image);
    seen_recording = recording;
    return __real_decoder_create(image, recording, memo_limit);
}

struct decoded __wrap_decoder_run(struct decoder *decoder, struct bytes trace,
                                  struct counts *counts)
{
    (void)decoder, (void)counts;
    struct pt_config config = recording_config(seen_recording, (uint8_t *)trace.data, trace.size);
    peer_decode(&peer, &config);
    return (struct decoded){.size = trace.size, .errors = peer.errors};
}
