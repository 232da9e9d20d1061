/* chains.h: the tables through which returns and indirect branches find their translations.
 * Running code may follow a chain at any moment, so each change is one store. */
#pragma once
#include "soft/cache.h"

/* The site of all returns. */
#define SITE_RETURN (CHAIN_COUNT - 1)

struct chain_entry {
    uint64_t host;
    struct zone *zone;
    uint64_t cell;     /* where it goes with a destination that is not its own */
    uint64_t checksum; /* of the bytes that it checks, if any */
    bool changes_flags;
    uint32_t next; /* private */
};

struct chains {
    struct soft_orders *orders;
    uint64_t jump_miss, return_miss;   /* the code at the ends */
    ARRAY(struct chain_entry) entries; /* the first is unused */
    uint32_t first[2 * CHAIN_COUNT];
};

/* Empty every chain. */
void chains_reset(struct chains *chains, struct soft_orders *orders, struct zone *zone);
void chains_free(struct chains *chains);

/* What a site adds to its destination to select a chain. Different sites add different amounts,
 * so an entry that knows the destination knows the site too. */
uint32_t chains_salt(uint32_t site);

/* Add an entry in place of number `replaced`, which may be 0, and return its own number. Those
 * that change the flags come last, where only destinations that ignore the flags get. */
uint32_t chains_add(struct chains *chains, uint32_t site, uint64_t destination,
                    struct chain_entry entry, uint32_t replaced);

/* Whether a return that found no entry for `destination` has lost its flags on the way. */
bool chains_change_flags(const struct chains *chains, uint64_t destination);
