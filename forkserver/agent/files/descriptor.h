/* descriptor.h: one of the target's file descriptors, and the operations of each kind. */
#pragma once
#include "forkserver/agent/files/memfiles.h"

struct descriptor {
    const struct descriptor_kind *kind; /* NULL if it is closed */
    bool changed;                       /* no longer the snapshot's descriptor */
    bool is_virtual;                    /* the kernel does not know it as it is here */
    bool own_object;                    /* what it stands for ends with the run */

    /* Only for the kinds of virtual_io.h. */
    int flags; /* as for open() */
    struct memfile *file;
    long offset;
};

/* Any of the functions may be NULL. */
struct descriptor_kind {
    bool may_block; /* it is no file, and has to be polled */

    /* The result of a call on the descriptor, or NO_ANSWER. */
    long (*answer)(struct descriptor *descriptor, const struct call *call);

    /* Whether the kernel can take a call with this effect while the run stays virtual. */
    bool (*stands_alone)(enum effect effect);

    /* Give the kernel this virtual descriptor as `fd`, which is free if it is `changed`. */
    void (*make_real)(struct descriptor *descriptor, int fd);
};
