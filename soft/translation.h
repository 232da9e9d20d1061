/* translation.h: what has been translated so far, and the unit that is being added to it. */
#pragma once
#include "forkserver/common/checks.h"
#include "soft/chains.h"
#include "soft/regions.h"

enum translation_mode {
    TRANSLATE_EDGES,
    TRANSLATE_FILLS,
    TRANSLATE_BRANCHES,
    TRANSLATE_COMPARISONS,
    TRANSLATE_CHECKS,
};

/* A direct branch whose destination had no translation. It goes to a stub that asks for one. */
struct link {
    enum link_kind {
        LINK_TAIL,      /* the jump that ends an open lane */
        LINK_TAKEN,     /* one side of the conditional branch at `from` */
        LINK_NOT_TAKEN, /* the other */
        LINK_CALL,
        LINK_CELL, /* a jump through the cell at `end`, perhaps to the other zone */
    } kind;
    struct region *region; /* of the destination */
    union {
        struct lane *lane;
        struct zone *zone; /* of the cell */
    };
    uint64_t end; /* of the branch in the cache */
    uint64_t from, to;
    uint64_t host; /* where it leads, once it is resolved */
};

/* An indirect jump or call. */
struct site {
    location place; /* if it is counted */
    bool is_call;
};

struct translator {
    enum translation_mode mode;
    check_set checks; /* with TRANSLATE_CHECKS */
    struct program *program;
    struct channel *channel;
    struct unpacked *unpacked;
    struct cache cache;
    struct regions regions;
    struct chains chains;
    ARRAY(struct link) links;
    ARRAY(struct site) sites;
    struct table site_numbers;
    struct table fill_sites, function_starts; /* by location; see fills.c */
    uint32_t comparison_sites;
    uint64_t snapshot_checksum; /* of where the snapshot's code lies */
    struct layout layout;       /* of the process that last sent its mappings */
};

#define GROUP_REACH 64 /* instructions */

struct unit {
    struct translator *translator;
    struct region *region;
    struct lane *lane;
    uint64_t requested;                  /* the address at which the thread waits */
    uint64_t flags;                      /* that it has there */
    bool flags_known;                    /* nothing translated so far changes them */
    uint64_t checked_start, checked_end; /* in written code: the bytes that the entry compares */
    /* A bit for each of the next instructions whose access has been tested along with an earlier
     * one. No jump may lead among those. */
    uint64_t tested;
};

static inline struct soft_reports *translator_reports(const struct translator *translator)
{
    return (struct soft_reports *)translator->channel->reports.tracer;
}

static inline struct soft_orders *translator_orders(const struct translator *translator)
{
    return (struct soft_orders *)translator->channel->orders.tracer;
}
