/* regions.h: the executable memory of the target, and what has been translated of it. */
#pragma once
#include "forkserver/tracer.h"
#include "props/instruction.h"
#include "soft/cache.h"
#include "util/table.h"

enum region_kind {
    REGION_FIXED,   /* a file's code in the snapshot, which no run has touched */
    REGION_LOADED,  /* a file's code that comes and goes; it is entered only while marked live */
    REGION_WRITTEN, /* code that may change: each block checks its bytes as well */
};

struct region {
    struct mapping mapping; /* without its path */
    enum region_kind kind;
    uint32_t id; /* unless fixed: its byte in LIVE_REGIONS */
    struct zone *zone;
    struct table blocks;  /* address of an instruction -> its translation */
    struct table callees; /* address -> the translation that direct calls enter */
    struct table entries; /* site and address -> chain entry */
    uint8_t *code;        /* if fixed: a copy, filled as it is needed */
    bool *filled;
    struct checked_code *checked; /* NULL unless memory is checked */
};

struct regions {
    struct fixed_region {
        uint64_t start;
        struct region *region;
    } * fixed; /* ascending */
    size_t fixed_count;
    ARRAY(struct region *) others;
    struct table touched; /* starts of the snapshot's mappings that are not fixed after all */
    const struct layout *snapshot;
    int memory;
    bool are_checked;
    /* The code of any other region comes with the request. */
    uint64_t window_address;
    struct bytes window;
};

/* Forget all translations, and take the fixed regions from the snapshot. */
void regions_reset(struct regions *regions, struct cache *cache);
void regions_free(struct regions *regions);

/* A run is changing this range. Returns whether a fixed region lies there; the next reset drops it.
 */
bool regions_touch(struct regions *regions, uint64_t start, uint64_t end);

/* The fixed region that holds `address`, or NULL. */
struct region *regions_fixed(const struct regions *regions, uint64_t address);
/* The region for a live process's executable `mapping`, or NULL if there are too many. */
struct region *regions_other(struct regions *regions, struct cache *cache,
                             const struct mapping *mapping, bool reprotected);

static inline bool region_holds(const struct region *region, uint64_t address)
{
    return address >= region->mapping.start && address < region->mapping.end;
}

/* The code at `address` that is at hand: at least one whole instruction's worth if there is. */
struct bytes regions_code(struct regions *regions, struct region *region, uint64_t address);
bool regions_decode(struct regions *regions, struct region *region, uint64_t address,
                    struct instruction *instruction);
