/* table.h: a hash table from 64-bit keys to 64-bit values. A zeroed table is empty. */
#pragma once
#include "util/base.h"

struct table {
    struct table_slot {
        uint64_t key, value;
    } * slots; /* open addressing; key 0 marks a free slot, and its value is kept after them */
    size_t mask;
    size_t count;
    bool has_zero;
};

/* The value stored under `key`, or NULL. The pointer lasts until the next insertion. */
uint64_t *table_find(const struct table *table, uint64_t key);

/* The value stored under `key`, inserted as 0 if there was none. */
uint64_t *table_slot(struct table *table, uint64_t key);

/* The value stored under `key`, or 0. */
static inline uint64_t table_get(const struct table *table, uint64_t key)
{
    const uint64_t *value = table_find(table, key);
    return value ? *value : 0;
}

/* Release the memory and leave the table empty. */
void table_free(struct table *table);
