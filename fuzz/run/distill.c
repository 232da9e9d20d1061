#include "fuzz/run/distill.h"

#include "util/alloc.h"

static uint8_t class_of(const struct distill *distill, struct hit hit)
{
    return distill->edges_only ? UINT8_MAX : counts_class(hit.count);
}

void distill_offer(struct distill *distill, size_t tag, struct hits hits, uint8_t *seen)
{
    bool novel = false;
    for (size_t i = 0; i < hits.count; i++)
        novel |= (class_of(distill, hits.items[i]) & ~seen[hits.items[i].id]) != 0;
    if (!novel)
        return;
    array_push(&distill->inputs, (struct distill_input){tag, distill->features.count, hits.count});
    for (size_t i = 0; i < hits.count; i++) {
        uint8_t class = class_of(distill, hits.items[i]);
        uint32_t feature = hits.items[i].id * 8 + (uint32_t)__builtin_ctz(class);
        seen[hits.items[i].id] |= class;
        array_push(&distill->features, feature);
        distill->feature_limit = MAX(distill->feature_limit, feature + 1);
    }
}

static int compare_tags(const void *left, const void *right)
{
    const struct distill_input *a = left, *b = right;
    return (a->tag > b->tag) - (a->tag < b->tag);
}

/* Each input is the smallest for some feature, but a larger one that is needed anyway may have
 * that feature too. The largest input is needed for certain, so go down from there, dropping each
 * input whose features all have another holder. */
void distill_choose(struct distill *distill)
{
    qsort(distill->inputs.items, distill->inputs.count, sizeof *distill->inputs.items,
          compare_tags);
    AUTO_FREE uint32_t *holders = alloc_zeroed(distill->feature_limit, sizeof *holders);
    array_each (feature, &distill->features)
        holders[*feature]++;
    for (size_t at = distill->inputs.count; at--;) {
        struct distill_input *input = &distill->inputs.items[at];
        const uint32_t *features = distill->features.items + input->first;
        for (size_t i = 0; i < input->count; i++)
            input->needed |= holders[features[i]] == 1;
        for (size_t i = 0; !input->needed && i < input->count; i++)
            holders[features[i]]--;
    }
}

void distill_free(struct distill *distill)
{
    array_free(&distill->inputs);
    array_free(&distill->features);
}
