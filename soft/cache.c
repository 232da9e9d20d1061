#include "soft/cache.h"

#include <sys/mman.h>

#define CODE_LANE_SIZE (10 * MIB)
#define DATA_LANE_SIZE (8 * MIB)
#define REQUEST_ROOM   (256 * KIB)
#define USER_END       ((uint64_t)1 << 47)
/* Kept free between a zone and the code above it, where the target's own mappings go. */
#define ZONE_DISTANCE (512 * MIB)

static bool is_free(const struct layout *layout, uint64_t start)
{
    array_each (mapping, &layout->mappings)
        if (mapping->start < start + ZONE_SIZE && start < mapping->end)
            return false;
    return true;
}

/* A free place near `anchor` other than `taken`. Both are multiples of the zone size. */
static uint64_t place_near(const struct layout *layout, uint64_t anchor, uint64_t taken)
{
    uint64_t start = anchor < 2 * GIB ? AGENT_BASE : anchor - ZONE_DISTANCE;
    start = start / ZONE_SIZE * ZONE_SIZE;
    do
        start = (start - ZONE_SIZE) % USER_END;
    while (start == taken || !start || !is_free(layout, start));
    return start;
}

void cache_place(const struct layout *layout, uint64_t addresses[ZONE_COUNT])
{
    uint64_t lowest = USER_END;
    uint64_t highest = 0;
    array_each (mapping, &layout->mappings) {
        if (mapping->protection & PROT_EXEC && mapping->inode) {
            lowest = MIN(lowest, mapping->start);
            highest = MAX(highest, mapping->start);
        }
    }
    addresses[0] = place_near(layout, lowest, 0);
    addresses[1] = place_near(layout, highest, addresses[0]);
}

static struct lane *lane_of(struct zone *zone, size_t index)
{
    return index < CODE_LANES    ? &zone->code[index]
           : index == CODE_LANES ? &zone->data
                                 : &zone->cold;
}

void cache_publish(struct cache *cache, struct soft_orders *orders)
{
    for (size_t i = 0; i < LANE_COUNT; i++) {
        const struct lane *lane = lane_of(&cache->zones[i % ZONE_COUNT], i / ZONE_COUNT);
        orders->lane_starts[i] = lane->start;
        orders->lane_ends[i] = lane_here(lane);
    }
}

void cache_reset(struct cache *cache, uint8_t *memory, const uint64_t addresses[ZONE_COUNT])
{
    cache_free(cache);
    for (size_t z = 0; z < ZONE_COUNT; z++) {
        struct zone *zone = &cache->zones[z];
        size_t offset = 0;
        for (size_t i = 0; i < CODE_LANES + 2; i++) {
            struct lane *lane = lane_of(zone, i);
            size_t size = i < CODE_LANES    ? CODE_LANE_SIZE
                          : i == CODE_LANES ? DATA_LANE_SIZE
                                            : ZONE_SIZE - offset;
            *lane =
                (struct lane){memory + z * ZONE_SIZE + offset, addresses[z] + offset, .size = size};
            offset += size;
        }
    }
}

void cache_free(struct cache *cache)
{
    for (size_t z = 0; z < ZONE_COUNT; z++)
        for (size_t i = 0; i < CODE_LANES; i++)
            array_free(&cache->zones[z].code[i].marks);
}

static uint64_t distance(const struct zone *zone, uint64_t address)
{
    uint64_t start = zone->code[0].start;
    return MAX(start, address) - MIN(start, address);
}

struct zone *cache_zone_near(struct cache *cache, uint64_t address)
{
    return &cache->zones[distance(&cache->zones[1], address) < distance(&cache->zones[0], address)];
}

bool lane_has_room(const struct lane *lane)
{
    return lane->size - lane->used >= REQUEST_ROOM;
}

struct lane *zone_pick_lane(struct zone *zone)
{
    struct lane *best = NULL;
    for (struct lane *lane = zone->code; lane < zone->code + CODE_LANES; lane++)
        if (lane_has_room(lane) && (!best || lane->opened < best->opened))
            best = lane;
    return lane_has_room(&zone->cold) && lane_has_room(&zone->data) ? best : NULL;
}

const struct mark *cache_locate(const struct cache *cache, uint64_t host)
{
    for (size_t i = 0; i < ZONE_COUNT * CODE_LANES; i++) {
        const struct lane *lane = &cache->zones[i / CODE_LANES].code[i % CODE_LANES];
        if (host - lane->start >= lane->used)
            continue;
        size_t rank = array_rank(lane->marks.items, lane->marks.count, sizeof(struct mark), host);
        return rank ? &lane->marks.items[rank - 1] : NULL;
    }
    return NULL;
}
