/* growth.h: follows the system calls of a plain run, to find the call that takes it to a limit: the
 * allocation that grows, the write or the fork. It unwinds the stack at a sample of them. */
#pragma once
#include "fuzz/crash/crash_record.h"
#include "util/table.h"

#define GROWTH_LIMITS (LIMIT_PROCESSES + 1)

/* Set the first two, which are borrowed, and leave the rest zero. A zeroed struct finds nothing. */
struct growth {
    struct program *program;
    const struct plain *plain;

    struct tally {
        int64_t total, unsampled;
        unsigned samples;
        ARRAY(struct crash *) sites; /* each with its `growth` */
    } tallies[GROWTH_LIMITS];
    uint64_t heap_end;
    struct table mapped, unmapped; /* by size: how often */
};

/* Show it each stop of the run. */
void growth_follow(struct growth *growth, const struct tracee_stop *stop);

/* `crash` has passed a limit. Give it the site that did most for that, if there is one. */
void growth_record(struct growth *growth, const struct plain *plain, struct crash *crash);

void growth_free(struct growth *growth);
