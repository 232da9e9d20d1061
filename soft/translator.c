#include "soft/translator.h"

#include <string.h>
#include <sys/mman.h>
#include <xxhash.h>

#include "soft/emit.h"
#include "soft/frame_poison.h"
#include "soft/liveness.h"
#include "soft/sightings.h"
#include "soft/unit.h"
#include "util/alloc.h"

#define SITE_ROOM 1024 /* more than one request adds */

/* Forget every translation. The worker that is running them must not go on. */
static int flush(struct translator *translator)
{
    cache_reset(&translator->cache, translator->channel->code,
                translator_orders(translator)->zones);
    regions_reset(&translator->regions, &translator->cache);
    chains_reset(&translator->chains, translator_orders(translator), &translator->cache.zones[0]);
    translator->links.count = translator->sites.count = translator->comparison_sites = 0;
    translator_reports(translator)->known_count = 0;
    table_free(&translator->site_numbers);
    array_push(&translator->sites, (struct site){.is_call = false});
    array_push(&translator->sites, (struct site){.is_call = true});
    return TRACER_REPEAT;
}

void translator_attach(struct translator *translator, const struct snapshot *snapshot)
{
    translator->channel = snapshot->channel;
    translator->unpacked = snapshot->unpacked;
    translator->regions.snapshot = snapshot->layout;
    translator->regions.memory = snapshot->memory;
    struct soft_orders *orders = translator_orders(translator);
    orders->logs_branches = translator->mode == TRANSLATE_BRANCHES;
    orders->checks = translator->checks;
    translator->regions.are_checked = translator->mode == TRANSLATE_CHECKS;
    orders->counts_loops |= snapshot->channel->orders.thread_count > 1;
    cache_place(snapshot->layout, orders->zones);

    uint64_t checksum =
        XXH3_64bits_withSeed(orders->zones, sizeof orders->zones, orders->counts_loops);
    array_each (mapping, &snapshot->layout->mappings) {
        const uint64_t facts[] = {mapping->start, mapping->end, (uintptr_t)mapping->module};
        if (mapping->protection & PROT_EXEC)
            checksum = XXH3_64bits_withSeed(facts, sizeof facts, checksum);
    }
    if (checksum != translator->snapshot_checksum)
        flush(translator);
    cache_publish(&translator->cache, orders);
    translator->snapshot_checksum = checksum;
    if (translator->checks & CHECK_GLOBAL)
        sightings_list_globals(translator);
    if (translator->mode == TRANSLATE_CHECKS)
        frame_poison_snapshot(translator);
}

void translator_free(struct translator *translator)
{
    cache_free(&translator->cache);
    regions_free(&translator->regions);
    chains_free(&translator->chains);
    array_free(&translator->links);
    array_free(&translator->sites);
    table_free(&translator->site_numbers);
    table_free(&translator->fill_sites);
    table_free(&translator->function_starts);
    layout_free(&translator->layout);
}

/* Returns false if the cache is full. */
static bool begin_unit(struct unit *unit, struct translator *translator, struct region *region,
                       const struct soft_request *request)
{
    *unit = (struct unit){
        .translator = translator,
        .region = region,
        .lane = zone_pick_lane(region->zone),
        .requested = request->address,
        .flags = request->flags,
        .flags_known = true,
    };
    return unit->lane && translator->sites.count + SITE_ROOM < SITE_RETURN;
}

static int serve_link(struct translator *translator, const struct soft_request *request,
                      struct soft_answer *answer)
{
    if (request->index >= translator->links.count)
        return TRACER_REPEAT;
    struct link link = translator->links.items[request->index];
    if (link.to != request->address)
        return TRACER_REPEAT;
    if (!link.host) {
        struct unit unit;
        if (!begin_unit(&unit, translator, link.region, request))
            return flush(translator);
        link.host = unit_resolve(&unit, &link, request->alone);
        translator->links.items[request->index].host = link.host;
    }
    *answer = (struct soft_answer){ANSWER_RESUME, link.host};
    return 0;
}

/* Find the region outside the snapshot's fixed code that the request's address lies in, and have
 * the process mark it live. Leaves `*region` NULL if the answer is complete without one. */
static int find_other_region(struct translator *translator, const struct soft_request *request,
                             struct region **region, struct soft_answer *answer)
{
    uint64_t address = request->address;
    if (request->region - 1 < translator->regions.others.count) {
        struct region *live = translator->regions.others.items[request->region - 1];
        *region = region_holds(live, address) ? live : NULL;
        return *region ? 0 : TRACER_REPEAT;
    }
    if (!request->has_maps) {
        answer->kind = request->window_size ? ANSWER_NEED_MAPS : ANSWER_NO_CODE;
        return 0;
    }
    char *maps = translator->channel->reports.maps;
    AUTO_FREE char *text =
        alloc_copy(maps, strnlen(maps, sizeof translator->channel->reports.maps));
    layout_parse(&translator->layout, translator->program, text);
    unpacked_follow(translator->unpacked, &translator->layout);
    const struct mapping *mapping = layout_find(&translator->layout, address);

    if (!mapping || !(mapping->protection & PROT_EXEC) || mapping->start == AGENT_BASE ||
        cache_holds(&translator->cache, address))
        return 0;
    size_t known = translator->regions.others.count;
    *region =
        regions_other(&translator->regions, &translator->cache, mapping, request->reprotected);
    if (!*region)
        return flush(translator);
    if (translator->checks & CHECK_GLOBAL && known < translator->regions.others.count)
        sightings_list_globals(translator);
    answer->region = (*region)->id;
    answer->live_start = mapping->start;
    answer->live_end = mapping->end;
    return 0;
}

static int serve_miss(struct translator *translator, const struct soft_request *request,
                      struct soft_answer *answer)
{
    bool returns = request->kind == GATE_RETURN_MISS;
    uint32_t site = returns ? SITE_RETURN : request->index;
    if (!returns && site >= translator->sites.count)
        return TRACER_REPEAT;
    uint64_t address = request->address;
    answer->pushed = returns || translator->sites.items[site].is_call ? sizeof address : 0;
    struct region *region = regions_fixed(&translator->regions, address);
    int code = region ? 0 : find_other_region(translator, request, &region, answer);
    if (!region)
        return code;

    struct unit unit;
    if (!begin_unit(&unit, translator, region, request))
        return flush(translator);
    bool flags_lost = returns && chains_change_flags(&translator->chains, address) &&
                      !liveness_flags_dead(&translator->regions, region, address, FLAGS_OF_CMP);
    size_t entries = translator->chains.entries.count;
    answer->kind = ANSWER_RESUME;
    answer->address = unit_enter(&unit, site, address);
    /* The new entry comes before those that change the flags, so the next run keeps them. */
    return flags_lost && region->kind == REGION_FIXED && entries < translator->chains.entries.count
               ? TRACER_REPEAT
               : 0;
}

static void serve_locate(const struct translator *translator, uint64_t host,
                         struct soft_answer *answer)
{
    const struct mark *mark = cache_locate(&translator->cache, host);
    if (mark)
        *answer = (struct soft_answer){
            .kind = mark->boundary && mark->host == host ? ANSWER_RESUME : ANSWER_INSIDE,
            .address = mark->original,
            .spilled = mark->spilled,
            .pushed = mark->pushed,
        };
}

static int serve(struct translator *translator, const struct soft_request *request,
                 struct soft_answer *answer)
{
    *answer = (struct soft_answer){.kind = ANSWER_NO_CODE};
    translator->regions.window_address = request->address;
    translator->regions.window =
        (struct bytes){request->window, MIN(request->window_size, sizeof request->window)};
    switch (request->kind) {
    case GATE_LINK:
        return serve_link(translator, request, answer);
    case GATE_JUMP_MISS:
    case GATE_RETURN_MISS:
        return serve_miss(translator, request, answer);
    case GATE_LOCATE:
        serve_locate(translator, request->address, answer);
        return 0;
    case GATE_THREADS:
        translator_orders(translator)->counts_loops = true;
        return flush(translator);
    case GATE_UNMAPPED:
        return regions_touch(&translator->regions, request->address, request->end)
                   ? flush(translator)
                   : 0;
    default:
        return 0;
    }
}

int translator_serve(struct translator *translator, const struct soft_request *request,
                     struct soft_answer *answer)
{
    int code = serve(translator, request, answer);
    cache_publish(&translator->cache, translator_orders(translator));
    return code;
}
