#include "sched/cover.h"

#include "util/alloc.h"

bool cover_claim(struct cover *cover, uint32_t id, const struct seed *seed, struct edge_list edges,
                 uint32_t predecessor)
{
    while (edges.count && cover->claims.count <= edges.ids[edges.count - 1])
        array_push(&cover->claims, (struct claim){0});

    float cost = (float)(seed->values[PROPERTY_FAST] * MAX(seed->values[PROPERTY_SHORT], 1));
    bool first = false;
    for (size_t i = 0; i < edges.count; i++) {
        struct claim *claim = &cover->claims.items[edges.ids[i]];
        first |= claim->cost == 0;
        if (claim->cost == 0 || cost < claim->cost || claim->seed == predecessor) {
            *claim = (struct claim){id, cost};
            cover->stale = true;
        }
    }
    return first;
}

void cover_favour(struct cover *cover, struct seed *seeds, uint32_t id)
{
    seeds[id].favoured = true;
    array_push(&cover->favoured, id);
}

size_t cover_rebuild(struct cover *cover, struct seed *seeds)
{
    array_each (id, &cover->favoured)
        seeds[*id].favoured = false;
    cover->favoured.count = 0;
    cover->stale = false;

    size_t steps = cover->claims.count;
    AUTO_FREE uint64_t *covered = alloc_zeroed(cover->claims.count / 64 + 1, sizeof *covered);
    /* Edges are numbered as they are found, so the last are the rarest: their seeds are needed in
     * any case, and cover many of the early edges as well. */
    for (size_t edge = cover->claims.count; edge--;) {
        const struct claim *claim = &cover->claims.items[edge];
        bool is_covered = (covered[edge / 64] >> (edge % 64)) & 1;
        if (claim->cost == 0 || is_covered || !seeds[claim->seed].live)
            continue;
        const struct seed *seed = &seeds[claim->seed];
        cover_favour(cover, seeds, claim->seed);
        for (uint32_t i = 0; i < seed->word_count; i++)
            covered[seed->words[i].index] |= seed->words[i].bits;
        steps += seed->word_count;
    }
    return steps;
}

void cover_free(struct cover *cover)
{
    array_free(&cover->claims);
    array_free(&cover->favoured);
}
