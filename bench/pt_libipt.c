#include "bench/pt_libipt.h"

#include <err.h>
#include <sys/mman.h>

#include "util/alloc.h"
#include "util/file.h"

void peer_init(struct peer *peer, struct image *image)
{
    *peer = (struct peer){pt_iscache_alloc(NULL), pt_image_alloc(NULL)};
    pt_iscache_set_limit(peer->cache, 4 * GIB);
    array_each (region, &image->regions) {
        uint64_t start = region->mapping.start;
        AUTO_FREE uint8_t *code = alloc_zeroed(region->mapping.end - start, 1);
        size_t size = image_read(image, start, code, region->mapping.end - start);
        if (!size)
            continue;
        int file = memfd_create("code", MFD_CLOEXEC); /* libipt reopens it at any time */
        AUTO_FREE char *path = alloc_format("/proc/self/fd/%d", file);
        int section = file_write_all(file, (struct bytes){code, size}) < 0
                          ? -pte_bad_file
                          : pt_iscache_add_file(peer->cache, path, 0, size, start);
        if (section < 0 || pt_image_add_cached(peer->image, peer->cache, section, NULL) < 0)
            errx(1, "libipt does not take the code at 0x%lx", start);
    }
}

void peer_decode(struct peer *peer, const struct pt_config *config)
{
    struct pt_block_decoder *decoder = pt_blk_alloc_decoder(config);
    pt_blk_set_image(decoder, peer->image);
    for (int status; (status = pt_blk_sync_forward(decoder)) != -pte_eos; peer->errors++) {
        while (status >= 0 && status != pts_eos) {
            struct pt_event event;
            struct pt_block block;
            status = status & pts_event_pending ? pt_blk_event(decoder, &event, sizeof event)
                                                : pt_blk_next(decoder, &block, sizeof block);
        }
        if (status == pts_eos || status == -pte_eos)
            break;
    }
    pt_blk_free_decoder(decoder);
}
