/* totals.h: the figures of several instances as those of one campaign. */
#pragma once
#include "fuzz/store/stats.h"

/* Work and findings add up. What instances share by syncing, such as edges and inputs, is that of
 * the one that has most; stability is the lowest; the present speed counts only running ones.
 * Words and SLIME's state are those of the first running instance. `unique_bugs` is a sum, which
 * may count a bug twice: the list of bugs has the true number. */
struct stats totals_of(const struct stats *instances, size_t count);

/* False for an afl-fuzz among our instances, which counts edges in its own way. */
bool totals_comparable(const struct stats *totals, const struct stats *one);

/* Seconds from a Unix time to the instance's last update, or to now if it is running. */
uint64_t totals_seconds_since(const struct stats *stats, uint64_t then);
