#include "soft/regions.h"

#include <sys/mman.h>
#include <unistd.h>

#include "props/module.h"
#include "soft/checked_code.h"
#include "util/alloc.h"

#define CHUNK (4 * KIB)

static struct region *create(const struct regions *regions, const struct mapping *mapping,
                             enum region_kind kind, struct cache *cache)
{
    struct region *region = alloc_zeroed(1, sizeof *region);
    region->mapping = *mapping;
    region->mapping.path = NULL;
    region->kind = kind;
    region->checked = regions->are_checked ? checked_code_open(mapping) : NULL;
    region->zone = cache_zone_near(cache, mapping->start);
    return region;
}

static void destroy(struct region *region)
{
    table_free(&region->blocks);
    table_free(&region->callees);
    table_free(&region->entries);
    checked_code_close(region->checked);
    free(region->code);
    free(region->filled);
    free(region);
}

static void destroy_all(struct regions *regions)
{
    while (regions->fixed_count)
        destroy(regions->fixed[--regions->fixed_count].region);
    array_each (region, &regions->others)
        destroy(*region);
    array_free(&regions->others);
}

static bool can_change(const struct mapping *mapping)
{
    /* An unpacker shares its memfd with no one. */
    bool unpacked = mapping->module && mapping->module->unpacked;
    return mapping->protection & PROT_WRITE || (mapping->shared && !unpacked);
}

void regions_reset(struct regions *regions, struct cache *cache)
{
    destroy_all(regions);
    const struct layout *layout = regions->snapshot;
    regions->fixed = alloc_resize(regions->fixed, layout->mappings.count, sizeof *regions->fixed);
    array_each (mapping, &layout->mappings) {
        if (mapping->protection & PROT_EXEC && !can_change(mapping) &&
            mapping->start != AGENT_BASE && !table_find(&regions->touched, mapping->start))
            regions->fixed[regions->fixed_count++] = (struct fixed_region){
                mapping->start, create(regions, mapping, REGION_FIXED, cache)};
    }
}

void regions_free(struct regions *regions)
{
    destroy_all(regions);
    free(regions->fixed);
    table_free(&regions->touched);
}

bool regions_touch(struct regions *regions, uint64_t start, uint64_t end)
{
    bool found = false;
    for (size_t i = 0; i < regions->fixed_count; i++) {
        const struct mapping *mapping = &regions->fixed[i].region->mapping;
        if (mapping->start < end && start < mapping->end) {
            table_slot(&regions->touched, mapping->start);
            found = true;
        }
    }
    return found;
}

struct region *regions_fixed(const struct regions *regions, uint64_t address)
{
    size_t rank = array_rank(regions->fixed, regions->fixed_count, sizeof *regions->fixed, address);
    struct region *region = rank ? regions->fixed[rank - 1].region : NULL;
    return region && region_holds(region, address) ? region : NULL;
}

struct region *regions_other(struct regions *regions, struct cache *cache,
                             const struct mapping *mapping, bool reprotected)
{
    bool written = reprotected || can_change(mapping) || !mapping->module;
    enum region_kind kind = written ? REGION_WRITTEN : REGION_LOADED;
    /* Generated code checks itself, so one region serves all of it, however it is split up. */
    struct mapping wanted = mapping->module ? *mapping : (struct mapping){.end = UINT64_MAX};
    array_each (region, &regions->others) {
        const struct mapping *known = &(*region)->mapping;
        if ((*region)->kind == kind && known->module == wanted.module &&
            known->start == wanted.start && known->end == wanted.end && known->bias == wanted.bias)
            return *region;
    }
    if (regions->others.count + 1 == REGION_LIMIT)
        return NULL;
    struct region *region = create(regions, &wanted, kind, cache);
    region->zone = cache_zone_near(cache, mapping->start);
    array_push(&regions->others, region);
    region->id = (uint32_t)regions->others.count;
    return region;
}

static struct bytes fixed_code(struct regions *regions, struct region *region, size_t offset)
{
    size_t size = region->mapping.end - region->mapping.start;
    if (!region->code) {
        region->code = alloc_zeroed(size, 1);
        region->filled = alloc_zeroed(size / CHUNK, sizeof *region->filled);
    }
    size_t end = MIN(offset + ZYDIS_MAX_INSTRUCTION_LENGTH, size);
    for (size_t chunk = offset / CHUNK; chunk * CHUNK < end; chunk++) {
        size_t start = chunk * CHUNK;
        if (!region->filled[chunk] && pread(regions->memory, region->code + start, CHUNK,
                                            (off_t)(region->mapping.start + start)) != CHUNK)
            return (struct bytes){region->code + offset, start - MIN(start, offset)};
        region->filled[chunk] = true;
    }
    return (struct bytes){region->code + offset, end - offset};
}

struct bytes regions_code(struct regions *regions, struct region *region, uint64_t address)
{
    if (!region_holds(region, address))
        return (struct bytes){0};
    if (region->kind == REGION_FIXED)
        return fixed_code(regions, region, address - region->mapping.start);
    uint64_t offset = address - regions->window_address;
    if (offset >= regions->window.size)
        return (struct bytes){0};
    return (struct bytes){regions->window.data + offset, regions->window.size - offset};
}

bool regions_decode(struct regions *regions, struct region *region, uint64_t address,
                    struct instruction *instruction)
{
    struct bytes code = regions_code(regions, region, address);
    return code.size && instruction_decode(instruction, code, address);
}
