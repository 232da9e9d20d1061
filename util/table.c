#include "util/table.h"

#include <stdlib.h>

#include "util/alloc.h"

/* The slot that holds `key`, or the free one where it belongs. */
static struct table_slot *probe(const struct table *table, uint64_t key)
{
    if (!key)
        return &table->slots[table->mask + 1];
    uint64_t hash = (key ^ key >> 32) * 0x9e3779b97f4a7c15;
    for (size_t i = hash >> 32;; i++) {
        struct table_slot *slot = &table->slots[i & table->mask];
        if (slot->key == key || !slot->key)
            return slot;
    }
}

static void grow(struct table *table)
{
    struct table old = *table;
    table->mask = old.slots ? old.mask * 2 + 1 : 15;
    table->slots = alloc_zeroed(table->mask + 2, sizeof *table->slots);
    for (size_t i = 0; old.slots && i <= old.mask + 1; i++)
        if (old.slots[i].key || i > old.mask)
            *probe(table, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

uint64_t *table_find(const struct table *table, uint64_t key)
{
    if (!table->slots)
        return NULL;
    struct table_slot *slot = probe(table, key);
    return (key ? slot->key == key : table->has_zero) ? &slot->value : NULL;
}

uint64_t *table_slot(struct table *table, uint64_t key)
{
    uint64_t *value = table_find(table, key);
    if (value)
        return value;
    if (!table->slots || table->count * 3 > table->mask * 2)
        grow(table);
    struct table_slot *slot = probe(table, key);
    slot->key = key;
    table->has_zero |= !key;
    table->count++;
    return &slot->value;
}

void table_free(struct table *table)
{
    free(table->slots);
    *table = (struct table){0};
}
