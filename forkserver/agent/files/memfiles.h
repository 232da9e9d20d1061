/* memfiles.h: files as they are while a run is virtual (descriptors.h).
 *
 * Every run starts from the same files, so what a path held in one run, it holds in the next. A
 * worker remembers that, and keeps what a run writes in memory. */
#pragma once
#include "forkserver/agent/base/agent.h"

enum memfile_kind {
    MEMFILE_OPAQUE,   /* anything done with it makes the run real */
    MEMFILE_ABSENT,   /* nothing is there */
    MEMFILE_PRESENT,  /* the kernel may be asked about it, as the run has not changed it */
    MEMFILE_READABLE, /* the same, and its content is here */
    MEMFILE_WRITABLE, /* the input, or a file that this run has created or opened to write */
    MEMFILE_NULL,     /* /dev/null */
    MEMFILE_RANDOM,   /* /dev/urandom or /dev/random */
};

struct memfile {
    enum memfile_kind kind;
    bool is_link;       /* the rest describes what the link leads to */
    const char *path;   /* as the target spelled it */
    struct stat status; /* with the present size */
    const uint8_t *data;

    /* Private. */
    struct bytes first; /* its content at the start of a run */
    size_t capacity;    /* 0 while `data` is not ours to write */
    uint32_t name_hash;
    size_t path_size;
    int creation_mode; /* with which claiming it is known to work, or 0 */
};

void memfiles_snapshot(void);
/* The part of that which memfiles_identify() needs for devices. */
void memfiles_find_devices(void);
void memfiles_begin_run(struct bytes input);

struct memfile *memfiles_input(void);
/* The input or the device that `status` describes, or NULL. */
struct memfile *memfiles_identify(const struct stat *status);

/* The file that the target names by the string at `address`, from its working directory. */
struct memfile *memfiles_find(long address);

/* These return false if only the kernel can do it. */
bool memfiles_claim(struct memfile *file, int mode); /* make an absent or readable one writable */
bool memfiles_resize(struct memfile *file, size_t size);
/* The same, giving NULL: make room to write from `offset` to `end`, and return where that is. */
uint8_t *memfiles_extend(struct memfile *file, size_t offset, size_t end);

/* Whether the kernel has all files but the input as the run has left them. From then on, a file
 * that exists is not written in memory, since the run may have it open or mapped for real. */
bool memfiles_let_kernel_look(void);

/* The input is mapped, so that it can no longer be written in memory. */
void memfiles_pin_input(void);
/* The same, and bring the real file up to date. */
void memfiles_share_input(void);
/* The same for it and for every file that the run has written. */
void memfiles_make_real(void);
