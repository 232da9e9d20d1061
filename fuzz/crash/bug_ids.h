/* bug_ids.h: a borrowed list of the IDs of bugs. */
#pragma once
#include "util/base.h"

struct bug_ids {
    const uint64_t *items;
    size_t count;
};

static inline bool bug_ids_hold(struct bug_ids ids, uint64_t id)
{
    for (size_t i = 0; i < ids.count; i++)
        if (ids.items[i] == id)
            return true;
    return false;
}
