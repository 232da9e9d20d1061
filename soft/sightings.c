#include "soft/sightings.h"

#include <string.h>
#include <xxhash.h>

#include "soft/checked_code.h"

static const struct routine routines[] = {ROUTINES};

/* The regions one after another, and then NULL. */
static const struct region *region_at(const struct regions *regions, size_t index)
{
    if (index < regions->fixed_count)
        return regions->fixed[index].region;
    index -= regions->fixed_count;
    return index < regions->others.count ? regions->others.items[index] : NULL;
}

struct listing {
    ARRAY(struct global) globals;
    uint64_t bias;
};

static void add_global(void *context, const struct symbol *symbol)
{
    struct listing *listing = context;
    uint64_t start = listing->bias + symbol->start;
    array_push(&listing->globals, (struct global){start, start + symbol->size});
}

void sightings_list_globals(struct translator *translator)
{
    struct listing listing = {0};
    const struct region *region;
    for (size_t i = 0; (region = region_at(&translator->regions, i)); i++) {
        listing.bias = region->mapping.bias;
        if (region->checked->module)
            symbols_each_object(region->checked->module, add_global, &listing);
    }
    array_sort(listing.globals.items, listing.globals.count, sizeof(struct global));
    struct check_reports *reports = &translator_reports(translator)->checks;
    uint32_t count = 0;
    /* One object may have several names, or a name for a part of it. */
    array_each (global, &listing.globals) {
        struct global *last = count ? &reports->globals[count - 1] : NULL;
        if (last && global->start < last->end)
            last->end = MAX(last->end, global->end);
        else if (count < GLOBAL_LIMIT)
            reports->globals[count++] = *global;
    }
    reports->global_count = count;
    array_free(&listing.globals);
}

static struct module_place place_of(const struct regions *regions, uint64_t address)
{
    const struct region *region;
    for (size_t i = 0; address && (region = region_at(regions, i)); i++) {
        const struct module *module = region->mapping.module;
        if (module && region->checked->kind != CODE_ALLOCATOR &&
            module_segment(module, address - region->mapping.bias))
            return (struct module_place){module->path, address - region->mapping.bias};
    }
    return (struct module_place){0};
}

static uint64_t mix(uint64_t key, struct module_place place)
{
    return place.path ? XXH3_64bits_withSeed(place.path, strlen(place.path), key + place.address)
                      : key;
}

bool sightings_explain(const struct regions *regions, const struct sighting *seen,
                       struct suspect *suspect)
{
    if (seen->kind >= SUSPECT_KIND_COUNT || seen->actor > ACTOR_KERNEL)
        return false;
    *suspect = (struct suspect){
        .kind = seen->kind,
        .actor = seen->actor,
        .writes = seen->writes,
        .instruction = place_of(regions, seen->instruction),
        .caller = place_of(regions, seen->caller),
        .routine =
            seen->routine - 1U < COUNT_OF(routines) ? routines[seen->routine - 1].name : NULL,
        .address = seen->address,
        .size = seen->size,
        .first_bad = seen->first_bad,
        .stack_pointer = seen->stack_pointer,
        .object = seen->object,
        .object_size = seen->object_size,
        .allocated_by = place_of(regions, seen->allocated_by),
        .freed_by = place_of(regions, seen->freed_by),
        .victim = place_of(regions, seen->victim),
        .returns_to = place_of(regions, seen->returns_to),
        .slot = seen->slot,
        .global = place_of(regions, seen->kind == SUSPECT_GLOBAL ? seen->object : 0),
    };
    const struct module_place places[] = {suspect->instruction, suspect->caller,
                                          suspect->allocated_by, suspect->victim, suspect->global};
    suspect->key = (uint64_t)suspect->kind << 49 | (uint64_t)suspect->writes << 48;
    for (size_t i = 0; i < COUNT_OF(places); i++)
        suspect->key = mix(suspect->key, places[i]);
    for (size_t i = 0; i < SIGHTING_FRAMES; i++)
        suspect->key = mix(suspect->key, place_of(regions, seen->frames[i]));
    return true;
}
