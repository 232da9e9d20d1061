/* cache.h: the memory that holds translated code, and the way back from it to the original.
 *
 * One zone lies near the executable and one near the libraries, so that most RIP-relative operands
 * still reach their data. A zone has several lanes of code. Translation stops wherever the path
 * is not yet known, and leaves that lane open while calls are translated into others; so what runs
 * next can follow on directly. */
#pragma once
#include "props/layout.h"
#include "soft/protocol.h"

#define CODE_LANES 8

/* From this address of the cache on, the code belongs to one instruction of the target. */
struct mark {
    uint64_t host;
    uint64_t original : 48;
    uint64_t boundary : 1; /* at `host` itself, all state is the target's */
    int64_t spilled : 5;   /* a register that is in SLOT_SPILL, or -1 */
    int64_t pushed : 8;    /* bytes that are on the stack too early */
};

/* A stream of code or data, which goes on in a new chunk of its zone when one is full. */
struct lane {
    uint8_t *memory;  /* the zone, as the fuzzer sees it */
    uint64_t start;   /* as the target does */
    size_t used, end; /* offsets from there: of the next byte, and of the end of the chunk */
    uint64_t opened;  /* 0, or when the lane was left waiting for its continuation */
    ARRAY(struct mark) marks;
};

struct zone {
    struct lane code[CODE_LANES];
    struct lane cold; /* stubs that rarely run */
    struct lane data; /* 8-byte cells */
    const struct lane *owners[CHUNK_COUNT];
    size_t chunk_count;
};

struct cache {
    struct zone zones[ZONE_COUNT];
    uint64_t clock;
};

/* Choose addresses for the zones that are free in `layout`. */
void cache_place(const struct layout *layout, uint64_t addresses[ZONE_COUNT]);

/* Start out empty. The old code stays in memory until it is written over. */
void cache_reset(struct cache *cache, uint8_t *memory, const uint64_t addresses[ZONE_COUNT]);
void cache_free(struct cache *cache);

/* Tell the runtime how much of each chunk is in use. */
void cache_publish(struct cache *cache, struct soft_orders *orders);

bool cache_holds(const struct cache *cache, uint64_t address);
struct zone *cache_zone_near(struct cache *cache, uint64_t address);

/* Whether a lane can take the most that one request adds to it. */
bool lane_has_room(const struct lane *lane);
/* The lane for code that continues no other, or NULL if the zone is full. */
struct lane *zone_pick_lane(struct zone *zone);

/* The mark that covers `host`, or NULL. */
const struct mark *cache_locate(const struct cache *cache, uint64_t host);

static inline uint64_t lane_here(const struct lane *lane)
{
    return lane->start + lane->used;
}
