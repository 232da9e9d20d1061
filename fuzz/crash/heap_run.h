/* heap_run.h: one run under a checking allocator. It goes on after each error, which is kept from
 * doing harm: a guard page or a freed one is opened, and a bad free() does nothing. */
#pragma once
#include "fuzz/crash/crash_setup.h"
#include "fuzz/crash/follower.h"

/* Set the fields above the gap, and leave the rest zero. */
struct heap_run {
    enum allocator allocator;
    uint8_t filling;     /* what an opened guard page gives to a read */
    uint64_t sole_size;  /* see struct arena */
    bool follows_kernel; /* into the buffers of system calls, which slows each of those */
    uint64_t watches[PLAIN_BREAKPOINTS]; /* bytes, or 0 */
    /* One of those has been read or written. Returns NULL, or the error that this is. */
    struct crash *(*watched)(struct heap_run *run, size_t slot, pid_t thread,
                             const struct moment *moment);
    void *context;

    /* Its `found` has the first error on each block, and a write that follows a read. */
    struct follower follower;
    struct crash *end; /* of the run, which is an exit if it was cut short */
    bool was_full;     /* see struct arena */
};

int heap_run_make(struct heap_run *run, const struct crash_setup *setup, uint64_t chance,
                  struct bytes input, struct error *error);
void heap_run_free(struct heap_run *run);
#define AUTO_HEAP_RUN __attribute__((cleanup(heap_run_free)))
