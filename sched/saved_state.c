#include "sched/saved_state.h"

#include <string.h>
#include <xxhash.h>

#include "util/alloc.h"

#define FORMAT 0x3164656863736c73 /* "slsched1"; another layout needs another number */

struct header {
    uint64_t hash; /* of all that follows it */
    uint64_t format;
    uint64_t iterations, pulls, replacements, cycles, cycles_without_finds, cursor;
    struct arm_totals arms[PROPERTY_COUNT];
    struct bandit bandit;
};

static uint64_t hash_of(struct bytes learning)
{
    return XXH3_64bits(learning.data + sizeof(uint64_t), learning.size - sizeof(uint64_t));
}

uint8_t *saved_state_export(const struct stages *stages, size_t *size)
{
    const struct sched_status *status = stages->status;
    *size = sizeof(struct header) + stages->seeds->table.count * sizeof(struct seed_history);
    struct header *header = alloc_zeroed(1, *size);
    *header = (struct header){
        .format = FORMAT,
        .iterations = status->iterations,
        .pulls = status->pulls,
        .replacements = status->replacements,
        .cycles = status->cycles,
        .cycles_without_finds = status->cycles_without_finds,
        .cursor = stages->cursor,
        .bandit = stages->bandit,
    };
    memcpy(header->arms, status->arms, sizeof header->arms);
    struct seed_history *histories = (struct seed_history *)(header + 1);
    for (size_t id = 0; id < stages->seeds->table.count; id++)
        histories[id] = stages->seeds->table.items[id].history;
    header->hash = hash_of((struct bytes){(uint8_t *)header, *size});
    return (uint8_t *)header;
}

static void restore_seeds(struct seeds *seeds, const uint8_t *histories, size_t count)
{
    for (size_t id = 0; id < MIN(count, seeds->table.count); id++) {
        struct seed *seed = &seeds->table.items[id];
        struct seed_history history;
        memcpy(&history, histories + id * sizeof history, sizeof history);
        if (!seed->live || !history.depth)
            continue;
        seeds->status->pending -= history.visits > 0;
        seeds->status->max_depth = MAX(seeds->status->max_depth, history.depth);
        seed->history = history;
        seed_apply_history(seed);
    }
    seeds_recount_favoured(seeds);
}

bool saved_state_restore(struct stages *stages, struct bytes learning)
{
    struct header header;
    if (learning.size < sizeof header)
        return false;
    memcpy(&header, learning.data, sizeof header);
    if (header.format != FORMAT || header.hash != hash_of(learning))
        return false;

    struct sched_status *status = stages->status;
    status->iterations = header.iterations;
    status->pulls = header.pulls;
    status->replacements = header.replacements;
    status->cycles = header.cycles;
    status->cycles_without_finds = header.cycles_without_finds;
    memcpy(status->arms, header.arms, sizeof header.arms);
    stages->cursor = (uint32_t)MIN(header.cursor, stages->seeds->table.count);
    stages->bandit = header.bandit;
    restore_seeds(stages->seeds, learning.data + sizeof header,
                  (learning.size - sizeof header) / sizeof(struct seed_history));
    return true;
}
