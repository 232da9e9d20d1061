/* noise.h: the ways in which real CPUs differ when they trace the same run. */
#pragma once
#include "pt/recording.h"

struct noise {
    uint64_t seed;
    struct pt_cpu cpu; /* the encoder shows its errata */
    unsigned filter_limit;
    bool long_tnt;
    bool defers_tips;
    bool compresses_returns; /* which capture turns off */

    /* Each of these happens once in so many chances, or never if it is 0. */
    unsigned pad;         /* per packet */
    unsigned alignment;   /* per packet longer than a byte: PADs before it */
    unsigned timing;      /* per packet */
    unsigned wide_ip;     /* per IP: less compression than there could be */
    unsigned partial_tnt; /* per branch, as are the rest */
    unsigned psb;
    unsigned interrupt;
    unsigned transaction;
    unsigned overflow; /* the only one that changes counts */
};

/* Like the public traces: a third is padding, but none between two TNT packets; only another
 * packet cuts a TNT short; and interrupts and PSBs are thousands of branches apart. */
struct noise noise_typical(void);

/* Any mix of everything but overflows and return compression, on one of several CPUs. */
struct noise noise_seeded(uint64_t seed);
