#include "fuzz/store/origin.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz/store/stored_chance.h"
#include "util/alloc.h"

static void set_name(struct origin *origin, enum origin_kind kind, const char *name,
                     const char *ends)
{
    origin->kind = kind;
    snprintf(origin->name, sizeof origin->name, "%.*s", (int)strcspn(name, ends), name);
}

struct origin origin_make(enum origin_kind kind, const char *name, uint32_t source)
{
    struct origin origin = {.source = source};
    set_name(&origin, kind, name, "");
    return origin;
}

struct origin origin_of_seed(const char *file_name)
{
    struct origin earlier = origin_parse(file_name);
    return origin_make(ORIGIN_SEED, earlier.kind == ORIGIN_SEED ? earlier.name : file_name, 0);
}

char *origin_format(const struct origin *origin)
{
    char chance[32] = "";
    if (origin->chance != CHANCE_REAL)
        snprintf(chance, sizeof chance, ",chance:" CHANCE_FORMAT, origin->chance);
    AUTO_FREE char *when =
        alloc_format("time:%lu,execs:%lu%s", origin->ms, origin->executions, chance);
    const char *coverage = origin->new_edge ? ",+cov" : "";
    if (origin->kind == ORIGIN_UNKNOWN)
        return alloc_format("%s%s", when, coverage);
    if (origin->kind == ORIGIN_SEED)
        return alloc_format("%s,orig:%s", when, origin->name);
    if (origin->kind == ORIGIN_IMPORT)
        return alloc_format("sync:%s,src:%06u%s%s", origin->name, origin->source, chance, coverage);

    char depth[16] = "", replaced[24] = "";
    if (origin->depth)
        snprintf(depth, sizeof depth, ",rep:%u", origin->depth);
    if (origin->replaces)
        snprintf(replaced, sizeof replaced, ",replaces:%06u", origin->replaced);
    return alloc_format("src:%06u,%s,op:%s%s%s%s", origin->source, when, origin->name, depth,
                        coverage, replaced);
}

static bool has_key(const char *field, const char *key)
{
    return strncmp(field, key, strlen(key)) == 0;
}

static void read_field(struct origin *origin, const char *field)
{
    const char *colon = strchr(field, ':');
    const char *value = colon ? colon + 1 : "";
    uint64_t number = strtoull(value, NULL, 10);
    if (has_key(field, "orig:")) {
        set_name(origin, ORIGIN_SEED, value, "");
    } else if (has_key(field, "sync:")) {
        set_name(origin, ORIGIN_IMPORT, value, ",");
    } else if (has_key(field, "op:")) {
        set_name(origin, ORIGIN_MUTANT, value, ",."); /* an extension may follow */
    } else if (has_key(field, "src:")) {
        origin->source = (uint32_t)number;
    } else if (has_key(field, "time:")) {
        origin->ms = number;
    } else if (has_key(field, "execs:")) {
        origin->executions = number;
    } else if (has_key(field, "chance:")) {
        origin->chance = stored_chance_parse(value);
    } else if (has_key(field, "rep:")) {
        origin->depth = (unsigned)number;
    } else if (has_key(field, "+cov")) {
        origin->new_edge = true;
    } else if (has_key(field, "replaces:")) {
        origin->replaces = true;
        origin->replaced = (uint32_t)number;
    }
}

struct origin origin_parse(const char *file_name)
{
    struct origin origin = {0};
    /* A seed's own name comes last, and may look like more fields. */
    for (const char *comma = strchr(file_name, ','); comma && origin.kind != ORIGIN_SEED;
         comma = strchr(comma + 1, ','))
        read_field(&origin, comma + 1);
    return origin;
}
