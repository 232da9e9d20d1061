/* sync.h: finds the inputs that other fuzzers have saved, by AFL++'s rules (docs/output.md).
 *
 * A main instance reads every sibling's queue, and a secondary only those of the main ones. So
 * finds travel through a hub, and a round costs all instances together time in proportion to their
 * number. When no main is running, a secondary acts as one. */
#pragma once
#include "fuzz/store/listing.h"

/* Run the `count` files, which come from `peer`. Returns 0, or a negative errno that ends the round
 * and leaves the files to be offered again. */
typedef int sync_import(void *context, const char *peer, const struct listed_input *files,
                        size_t count, struct error *error);

/* Borrows what these point to. */
struct sync_options {
    const char *root, *name;    /* the instance is root/name */
    bool main;                  /* -M */
    const char *const *foreign; /* -F: NULL, or NULL-terminated directories */
    sync_import *import;
    void *context;
};

struct sync;

int sync_open(struct sync **sync, const struct sync_options *options, struct error *error);
/* Gives up the role of main. Takes NULL. */
void sync_close(struct sync *sync);

/* Import what has appeared since the last round. */
int sync_round(struct sync *sync, struct error *error);
