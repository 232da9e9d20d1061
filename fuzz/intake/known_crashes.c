#include "fuzz/intake/known_crashes.h"

#include <xxhash.h>

#include "fuzz/intake/path_table.h"

#define SITE_LIMIT 8192

void known_crashes_free(struct known_crashes *known)
{
    table_free(&known->paths);
    table_free(&known->sites);
    table_free(&known->depths);
    table_free(&known->inputs);
}

bool known_crashes_learn_site(struct known_crashes *known, struct fault_site site)
{
    uint64_t key = site.instruction ^ site.stack << 32;
    if (!site.instruction || known->sites.count == SITE_LIMIT || table_get(&known->sites, key))
        return false;
    uint64_t *depths = table_slot(&known->depths, site.instruction);
    if (*depths == DEPTHS_PER_SITE)
        return false;
    ++*depths;
    *table_slot(&known->sites, key) = true;
    return true;
}

static uint64_t path_of(const struct run_result *crash)
{
    return crash->checksum + (uint64_t)crash->status;
}

bool known_crashes_path_is_due(const struct known_crashes *known, const struct run_result *crash)
{
    return table_get(&known->paths, path_of(crash)) % CRASHES_PER_LOOK == 0;
}

void known_crashes_count_path(struct known_crashes *known, const struct run_result *crash)
{
    ++*path_table_slot(&known->paths, path_of(crash));
}

void known_crashes_learn_input(struct known_crashes *known, struct bytes input)
{
    *table_slot(&known->inputs, XXH3_64bits(input.data, input.size)) = true;
}

bool known_crashes_has_input(const struct known_crashes *known, struct bytes input)
{
    return table_get(&known->inputs, XXH3_64bits(input.data, input.size));
}
