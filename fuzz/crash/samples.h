/* samples.h: chooses which of a campaign's executions are screened, and keeps their inputs. One in
 * 32 is taken whatever its path. Those with a path that has not been taken make up the rest. */
#pragma once
#include "util/base.h"

#define SAMPLE_RATE  18 /* one execution in so many */
#define SAMPLE_LIMIT 4096
/* The largest input that fits is the largest that is sampled. */
#define SAMPLE_BYTES (16 * MIB)

/* All zero at first. */
struct samples {
    int64_t credit; /* executions that no screened run has been set against */
    uint64_t offers;
    uint64_t chance; /* of the latest */
    size_t next, count, bytes;
    struct bytes inputs[SAMPLE_LIMIT]; /* those from `next` to `count` wait */
    uint32_t sources[SAMPLE_LIMIT];
    uint32_t paths[1 << 15]; /* a cache of the checksums that have been taken */
    uint8_t buffer[SAMPLE_BYTES];
};

/* Makes no allocation and no system call. */
void samples_offer(struct samples *samples, struct bytes input, uint64_t checksum, uint32_t source,
                   uint64_t chance);

/* There have been so many executions in all, offered or not, and so many runs have been screened.
 */
void samples_balance(struct samples *samples, uint64_t executions, uint64_t screened);

/* The next `count` are done. */
void samples_drop(struct samples *samples, size_t count);
