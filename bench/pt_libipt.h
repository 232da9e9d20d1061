/* pt_libipt.h: the peer in the decoder's benchmarks: libipt's block decoder at its best, with a
 * section cache that lives on. It counts no edges. */
#pragma once
#include "pt/image.h"
#include "pt/recording.h"

struct peer {
    struct pt_image_section_cache *cache;
    struct pt_image *image;
    uint64_t errors;
};

/* On a copy of all the code in `image`. */
void peer_init(struct peer *peer, struct image *image);

/* `config` is from reference_config(). */
void peer_decode(struct peer *peer, const struct pt_config *config);
