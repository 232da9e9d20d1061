/* new_root.h: chroot(), by rewriting the paths that a thread names. The agent needs the real root.
 * A symbolic link is followed from the real root too. Freestanding. */
#pragma once
#include "forkserver/common/guest.h"

#define ROOT_LIMIT 1024

/* A zeroed one is the real root. */
struct new_root {
    uint32_t length;
    int32_t depth; /* of the working directory below it; negative if that lies elsewhere */
    char path[ROOT_LIMIT];
};

/* As network_begin() and network_finish(). */
bool new_root_begin(const struct new_root *root, const struct guest *guest, const struct call *call,
                    struct guest_step *step);
long new_root_finish(struct new_root *root, const struct guest *guest,
                     const struct guest_step *step, long result);
