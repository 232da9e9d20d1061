/* range_set.h: a small set of addresses, as ranges that do not overlap. */
#pragma once
#include "forkserver/agent/base/range.h"

struct range_set {
    size_t count;
    struct range ranges[256];
};

/* These return false if there is no room, and leave the set in doubt. */
bool range_set_add(struct range_set *set, struct range range);
bool range_set_remove(struct range_set *set, struct range range);

bool range_set_overlaps(const struct range_set *set, struct range range);
