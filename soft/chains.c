#include "soft/chains.h"

#include <string.h>

#include "soft/emit.h"

static uint64_t emit_miss(struct zone *zone, enum gate_kind kind)
{
    uint64_t host = lane_here(&zone->cold);
    emit_gate_spilled(&zone->cold, &(struct gate){.kind = kind}, sizeof(struct gate));
    return host;
}

void chains_reset(struct chains *chains, struct soft_orders *orders, struct zone *zone)
{
    chains->orders = orders;
    chains->jump_miss = emit_miss(zone, GATE_JUMP_MISS);
    chains->return_miss = emit_miss(zone, GATE_RETURN_MISS);
    chains->entries.count = 0;
    array_push(&chains->entries, (struct chain_entry){0});
    memset(chains->first, 0, sizeof chains->first);
    for (size_t i = 0; i < CHAIN_COUNT; i++) {
        orders->jumps[i] = chains->jump_miss;
        orders->returns[i] = chains->return_miss;
    }
}

void chains_free(struct chains *chains)
{
    array_free(&chains->entries);
}

uint32_t chains_salt(uint32_t site)
{
    return site * 40503 % CHAIN_COUNT;
}

static uint32_t chain_of(uint32_t site, uint64_t destination)
{
    if (site == SITE_RETURN)
        return CHAIN_COUNT + destination % CHAIN_COUNT;
    return (destination + chains_salt(site)) % CHAIN_COUNT;
}

/* Make entry `next` follow entry `previous`, or come first if that is 0. */
static void connect(struct chains *chains, uint32_t chain, uint32_t previous, uint32_t next)
{
    bool returns = chain >= CHAIN_COUNT;
    uint64_t miss = returns ? chains->return_miss : chains->jump_miss;
    uint64_t host = next ? chains->entries.items[next].host : miss;
    if (previous) {
        struct chain_entry *entry = &chains->entries.items[previous];
        entry->next = next;
        emit_patch_cell(entry->zone, entry->cell, host);
    } else {
        chains->first[chain] = next;
        uint64_t *table = returns ? chains->orders->returns : chains->orders->jumps;
        STORE(table[chain % CHAIN_COUNT], host);
    }
}

uint32_t chains_add(struct chains *chains, uint32_t site, uint64_t destination,
                    struct chain_entry entry, uint32_t replaced)
{
    uint32_t chain = chain_of(site, destination);
    uint32_t number = (uint32_t)chains->entries.count;
    array_push(&chains->entries, entry);
    const struct chain_entry *all = chains->entries.items;

    uint32_t previous = 0;
    for (uint32_t at = chains->first[chain]; at; previous = at, at = all[at].next)
        if (at == replaced)
            connect(chains, chain, previous, all[at].next);

    /* Otherwise the oldest come first: the code that a program runs most, it runs early. */
    previous = 0;
    uint32_t next = chains->first[chain];
    for (; next && (entry.changes_flags || !all[next].changes_flags); next = all[next].next)
        previous = next;
    connect(chains, chain, number, next);
    connect(chains, chain, previous, number);
    return number;
}

bool chains_change_flags(const struct chains *chains, uint64_t destination)
{
    const struct chain_entry *all = chains->entries.items;
    uint32_t at = chains->first[chain_of(SITE_RETURN, destination)];
    while (at && !all[at].changes_flags)
        at = all[at].next;
    return at != 0;
}
