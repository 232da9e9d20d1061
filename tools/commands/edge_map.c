#include "tools/commands/edge_map.h"

#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include "props/module.h"

#define LINE_LIMIT 32

static uint64_t hash_location(const struct program *program, location place, uint64_t seed)
{
    const char *name = program_module(program, location_module(place))->name;
    uint64_t address = location_address(place);
    return XXH64(&address, sizeof address, XXH64(name, strlen(name), seed));
}

static void make_labels(struct edge_map *map, struct hits hits)
{
    while (map->labels.count < program_edge_count(map->program))
        array_push(&map->labels, (struct map_label){0});
    for (size_t i = 0; i < hits.count; i++) {
        struct map_label *label = &map->labels.items[hits.items[i].id];
        if (label->length)
            continue;
        struct edge edge = program_edge(map->program, hits.items[i].id);
        label->index = (uint32_t)hash_location(map->program, edge.destination,
                                               hash_location(map->program, edge.branch, 0));
        bool tuples = map->format == MAP_TUPLES;
        uint32_t shown = tuples ? (uint32_t)(label->index % map->tuple_indexes) : label->index;
        label->length =
            (uint8_t)snprintf(label->text, sizeof label->text, tuples ? "%u" : "%06u", shown);
    }
}

/* Indexes are uniform, so dealing them into as many buckets leaves almost nothing to move. */
static void sort_by_index(struct edge_map *map, struct hits hits)
{
    const struct map_label *labels = map->labels.items;
    array_reserve(&map->sorted, hits.count + 1);
    uint32_t *starts = array_reserve(&map->buckets, hits.count + 1);
    memset(starts, 0, (hits.count + 1) * sizeof *starts);
    for (size_t i = 0; i < hits.count; i++)
        starts[(labels[hits.items[i].id].index * hits.count >> 32) + 1]++;
    for (size_t i = 1; i < hits.count; i++)
        starts[i] += starts[i - 1];

    struct hit *sorted = map->sorted.items;
    for (size_t i = 0; i < hits.count; i++)
        sorted[starts[labels[hits.items[i].id].index * hits.count >> 32]++] = hits.items[i];
    for (size_t i = 1; i < hits.count; i++) {
        struct hit hit = sorted[i];
        size_t at = i;
        for (; at && labels[sorted[at - 1].id].index > labels[hit.id].index; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = hit;
    }
}

static uint32_t value_of(const struct edge_map *map, uint32_t count)
{
    if (map->value == MAP_CLASS)
        return (uint32_t)__builtin_ffs(counts_class(count));
    return map->value == MAP_ONE ? 1 : count;
}

static struct bytes render_binary(struct edge_map *map, struct hits hits)
{
    uint8_t *bytes = (uint8_t *)array_reserve(&map->text, EDGE_MAP_BINARY_SIZE);
    memset(bytes, 0, EDGE_MAP_BINARY_SIZE);
    for (size_t i = 0; i < hits.count; i++) {
        struct hit hit = hits.items[i];
        /* As in AFL++, the binary map has a class as its bit. */
        uint32_t value =
            map->value == MAP_CLASS ? counts_class(hit.count) : value_of(map, hit.count);
        uint8_t *byte = &bytes[map->labels.items[hit.id].index % EDGE_MAP_BINARY_SIZE];
        *byte = (uint8_t)MAX(*byte, MIN(value, UINT8_MAX));
    }
    return (struct bytes){bytes, EDGE_MAP_BINARY_SIZE};
}

struct bytes edge_map_render(struct edge_map *map, struct hits hits)
{
    make_labels(map, hits);
    if (map->format == MAP_BINARY)
        return render_binary(map, hits);
    sort_by_index(map, hits);
    char *out = array_reserve(&map->text, (hits.count + 1) * LINE_LIMIT);
    for (size_t i = 0; i < hits.count; i++) {
        const struct map_label *label = &map->labels.items[map->sorted.items[i].id];
        uint32_t value = value_of(map, map->sorted.items[i].count);
        memcpy(out, label->text, sizeof label->text);
        out += label->length;
        if (value > 9) {
            out += sprintf(out, map->format == MAP_TUPLES ? "%03u\n" : ":%u\n", value);
            continue;
        }
        out = map->format == MAP_TUPLES ? mempcpy(out, "00", 2) : mempcpy(out, ":", 1);
        *out++ = (char)('0' + value);
        *out++ = '\n';
    }
    return (struct bytes){(uint8_t *)map->text.items, (size_t)(out - map->text.items)};
}

void edge_map_free(struct edge_map *map)
{
    array_free(&map->labels);
    array_free(&map->sorted);
    array_free(&map->buckets);
    array_free(&map->text);
}
