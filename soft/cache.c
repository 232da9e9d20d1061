#include "soft/cache.h"

#include <sys/mman.h>

#define REQUEST_ROOM (64 * KIB)
#define LANE_COUNT   (CODE_LANES + 2)
#define USER_END     ((uint64_t)1 << 47)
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
    for (size_t z = 0; z < ZONE_COUNT; z++) {
        for (size_t i = 0; i < LANE_COUNT; i++) {
            const struct lane *lane = lane_of(&cache->zones[z], i);
            if (lane->end)
                orders->chunks_used[z][lane->used / CHUNK_SIZE] = lane->used % CHUNK_SIZE;
        }
        orders->chunk_counts[z] = (uint32_t)cache->zones[z].chunk_count;
    }
}

void cache_reset(struct cache *cache, uint8_t *memory, const uint64_t addresses[ZONE_COUNT])
{
    cache_free(cache);
    for (size_t z = 0; z < ZONE_COUNT; z++) {
        struct zone *zone = &cache->zones[z];
        zone->chunk_count = 0;
        for (size_t i = 0; i < LANE_COUNT; i++)
            *lane_of(zone, i) = (struct lane){memory + z * ZONE_SIZE, addresses[z]};
        zone_pick_lane(zone);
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

bool cache_holds(const struct cache *cache, uint64_t address)
{
    return address - cache->zones[0].cold.start < ZONE_SIZE ||
           address - cache->zones[1].cold.start < ZONE_SIZE;
}

bool lane_has_room(const struct lane *lane)
{
    return lane->end - lane->used > REQUEST_ROOM;
}

static bool make_room(struct zone *zone, struct lane *lane)
{
    if (!lane_has_room(lane) && zone->chunk_count < CHUNK_COUNT) {
        lane->used = zone->chunk_count * CHUNK_SIZE;
        lane->end = lane->used + CHUNK_SIZE;
        zone->owners[zone->chunk_count++] = lane;
    }
    return lane_has_room(lane);
}

struct lane *zone_pick_lane(struct zone *zone)
{
    struct lane *best = zone->code;
    for (struct lane *lane = zone->code; lane < zone->code + CODE_LANES; lane++)
        if (lane->opened < best->opened)
            best = lane;
    return make_room(zone, best) && make_room(zone, &zone->cold) && make_room(zone, &zone->data)
               ? best
               : NULL;
}

const struct mark *cache_locate(const struct cache *cache, uint64_t host)
{
    for (const struct zone *zone = cache->zones; zone < cache->zones + ZONE_COUNT; zone++) {
        size_t chunk = (host - zone->cold.start) / CHUNK_SIZE;
        if (chunk >= zone->chunk_count)
            continue;
        const struct lane *lane = zone->owners[chunk];
        size_t rank = array_rank(lane->marks.items, lane->marks.count, sizeof(struct mark), host);
        return rank ? &lane->marks.items[rank - 1] : NULL;
    }
    return NULL;
}
