/* output.h: one instance's directory, laid out as AFL++ does it (docs/output.md). */
#pragma once
#include "fuzz/store/listing.h"
#include "fuzz/store/output_lock.h"

#define OUTPUT_STATE ".state" /* the directory of what only resuming reads */

/* A directory of saved inputs, each named id:NNNNNN,... */
enum shelf {
    SHELF_QUEUE,
    SHELF_CRASHES,
    SHELF_HANGS,
    SHELF_UNCONFIRMED,
    SHELF_LIMITS,
    SHELF_DIFFERING,       /* from their plain run */
    SHELF_WAITING_CRASHES, /* for their run on the plain binary */
    SHELF_WAITING_SLOW,    /* for their run under the hang timeout */
    SHELF_COUNT,
};

struct output {
    char *directory;
    const char *extension; /* for saved inputs, or NULL; borrowed */
    struct output_lock lock;
    bool made_root;
    struct {
        char *directory;
        uint64_t count; /* of files */
        uint64_t next_id;
    } shelves[SHELF_COUNT];
};

/* Create or take over `root`/`name`, and hold it until output_close(). Nothing in it is lost.
 * Gives -EBUSY if another fuzzer holds it, and -EPROTO if a later version wrote it. */
int output_open(struct output *output, const char *root, const char *name, const char *extension,
                struct error *error);
/* Does nothing to a zeroed struct. A directory in which nothing was saved is removed. */
void output_close(struct output *output);

/* Record what is being fuzzed and how: the files cmdline, target and fuzzer_setup. */
int output_describe(const struct output *output, const char *const *target,
                    const char *command_line, struct error *error);

/* Save `input` as id:NNNNNN,`description`. Unless `name` is NULL, it gets the file's name, which
 * the caller frees. A crash, confirmed or waiting, is flushed to the disk. */
int output_save(struct output *output, enum shelf shelf, const char *description,
                struct bytes input, char **name, struct error *error);

/* The path of a saved input. The caller frees it. */
char *output_path(const struct output *output, enum shelf shelf, const char *name);

/* The id in a saved input's name. */
uint64_t output_id(const char *name);
