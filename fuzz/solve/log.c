#include "fuzz/solve/log.h"

#include <string.h>

void log_copy(comparison_array *copy, struct comparisons log)
{
    array_reserve(copy, log.count + 1);
    copy->count = log.count;
    if (log.count)
        memcpy(copy->items, log.items, log.count * sizeof *log.items);
}

const struct comparison *log_find(struct comparisons log, uint64_t site, uint16_t hit)
{
    for (size_t i = 0; i < log.count; i++)
        if (log.items[i].site == site && log.items[i].hit == hit)
            return &log.items[i];
    return NULL;
}

static uint64_t pass_key(const struct comparison *record)
{
    uint64_t pass = record->hit * 4U + record->part;
    return (record->site * 0x10001) ^ (pass << 40) ^ ((uint64_t)record->kind << 62);
}

struct table log_index(const comparison_array *log)
{
    struct table index = {0};
    array_each (record, log)
        *table_slot(&index, pass_key(record)) = (uintptr_t)record;
    return index;
}

const struct comparison *log_counterpart(const struct table *index, const struct comparison *record)
{
    const struct comparison *other = (void *)table_get(index, pass_key(record));
    return other && other->size == record->size ? other : NULL;
}
