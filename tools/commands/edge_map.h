/* edge_map.h: a run's edges in afl-showmap's formats. An edge's index is a 32-bit hash of its
 * modules' names and its addresses, so it is the same in every process. */
#pragma once
#include "props/counts.h"
#include "props/program.h"
#include "util/array.h"

#define EDGE_MAP_BINARY_SIZE (64 * KIB)

enum map_format {
    MAP_LINES,  /* index:value */
    MAP_TUPLES, /* the index and a three-digit value as one number, for afl-cmin */
    MAP_BINARY, /* a byte for each index modulo EDGE_MAP_BINARY_SIZE */
};

enum map_value {
    MAP_CLASS, /* 1 to 8 */
    MAP_COUNT,
    MAP_ONE,
};

struct map_label {
    uint32_t index;
    uint8_t length; /* 0 until the edge is first seen */
    char text[11];
};

/* Set the first four fields and leave the rest zero. */
struct edge_map {
    const struct program *program;
    enum map_format format;
    enum map_value value;
    uint64_t tuple_indexes; /* MAP_TUPLES gives each index modulo this */

    ARRAY(struct map_label) labels; /* by edge id */
    ARRAY(struct hit) sorted;
    ARRAY(uint32_t) buckets;
    ARRAY(char) text;
};

/* The result lasts until the next call. */
struct bytes edge_map_render(struct edge_map *map, struct hits hits);
void edge_map_free(struct edge_map *map);
