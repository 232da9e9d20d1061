/* path_table.h: tables by a run's checksum, of which a campaign can make any number. */
#pragma once
#include "util/table.h"

#define PATH_TABLE_LIMIT 65536

/* As table_slot(), but a full table starts again. */
static inline uint64_t *path_table_slot(struct table *table, uint64_t key)
{
    if (table->count == PATH_TABLE_LIMIT)
        table_free(table);
    return table_slot(table, key);
}
