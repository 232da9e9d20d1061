#include "fuzz/intake/queue.h"

static void reassess(void *context, uint32_t id, double *values)
{
    struct queue *queue = context;
    if (queue->measure_is_stale)
        measure_refresh(queue->measure, queue->seen);
    queue->measure_is_stale = false;
    struct dynamic_properties now =
        measure_dynamic(queue->measure, queue->corpus->entries.items[id].blocks);
    values[PROPERTY_UNTOUCH_NUM] = now.untouch_num;
    values[PROPERTY_CRASH_NUM] = now.crash_num;
}

/* Measure the new entry `id`. The facts last until the next call. */
static struct seed_facts take_in(struct queue *queue, uint32_t id, uint32_t parent, uint64_t chance,
                                 const struct assessment *assessment)
{
    struct hits hits = assessment->hits;
    struct trace_properties trace;
    struct entry *entry = &queue->corpus->entries.items[id];
    entry->checksum = assessment->result.checksum;
    entry->ns = assessment->result.ns;
    entry->slept_ns = assessment->result.slept_ns;
    entry->chance = chance;
    entry->exit_code = (uint8_t)assessment->result.status;
    entry->awaits_visit = assessment->new_edge;
    entry->varies = assessment->varies;
    entry->blocks = measure_trace(queue->measure, hits, &trace);
    novelty_accept(queue->novelty, hits);
    queue->measure_is_stale = true;
    for (struct bytes token; measure_next_token(queue->measure, &token);)
        dictionary_add(queue->dictionary, TOKEN_STATIC, token);

    uint32_t *ids = array_reserve(&queue->edge_ids, hits.count + 1);
    for (size_t i = 0; i < hits.count; i++)
        ids[i] = hits.items[i].id;
    return (struct seed_facts){
        id,
        parent,
        entry->checksum,
        entry->ns,
        entry->size,
        {ids, hits.count},
        {
            [PROPERTY_CMP_CONST_NUM] = trace.cmp_const_num,
            [PROPERTY_MEM_NUM] = trace.mem_num,
            [PROPERTY_FUNC_NUM] = trace.func_num,
            [PROPERTY_LOOP_NUM] = trace.loop_num,
            [PROPERTY_GLOBAL_NUM] = trace.global_num,
            [PROPERTY_GLOBAL_ASSIGN_NUM] = trace.global_assign_num,
        },
    };
}

static size_t first_difference(const struct entry *parent, struct bytes input)
{
    size_t at = 0, size = parent->data ? MIN(parent->size, input.size) : 0;
    while (at < size && parent->data[at] == input.data[at])
        at++;
    return at;
}

void queue_open(struct queue *queue, const struct sched_settings *settings, uint64_t random_seed)
{
    queue->sched = sched_create(settings, random_seed, reassess, queue);
    queue->visited = SEED_NONE;
}

void queue_close(struct queue *queue)
{
    if (queue->sched)
        sched_destroy(queue->sched);
    array_free(&queue->edge_ids);
}

bool queue_is_visiting(const struct queue *queue, const struct origin *origin)
{
    return origin->kind == ORIGIN_MUTANT && queue->visited != SEED_NONE &&
           origin->source == queue->visited;
}

int queue_add(struct queue *queue, struct bytes input, const struct assessment *assessment,
              const struct origin *origin, struct error *error)
{
    struct origin named = *origin;
    named.new_edge = assessment->new_edge && !origin->replaces;
    uint32_t id;
    int code = corpus_save(queue->corpus, &named, input, &id, error);
    if (code)
        return code;
    struct entry *entries = queue->corpus->entries.items;
    uint32_t parent = queue_is_visiting(queue, origin) ? origin->source : SEED_NONE;
    if (parent != SEED_NONE)
        entries[id].focus = first_difference(&entries[parent], input);
    struct seed_facts facts = take_in(queue, id, parent, origin->chance, assessment);
    if (queue->heap_check && assessment->result.outcome == OUTCOME_EXIT)
        heap_check_add(queue->heap_check, input, id, origin->chance, assessment->new_edge);
    if (queue->fill_check && assessment->result.outcome == OUTCOME_EXIT && !origin->replaces)
        fill_check_add(queue->fill_check, (struct waiting_input){input, id, origin->chance},
                       assessment->new_edge);
    if (origin->replaces) {
        sched_replace(queue->sched, origin->replaced, &facts);
        return corpus_retire(queue->corpus, origin->replaced, error);
    }
    sched_add(queue->sched, &facts);
    if (origin->kind != ORIGIN_SEED) {
        queue->last_find_ns = clock_ns();
        queue->stats->last_find = (uint64_t)time(NULL);
    }
    return 0;
}

void queue_adopt(struct queue *queue, const struct listed_input *file, struct bytes input,
                 uint64_t chance, const struct assessment *assessment)
{
    uint32_t id = corpus_adopt(queue->corpus, file, input);
    struct seed_facts facts = take_in(queue, id, SEED_NONE, chance, assessment);
    sched_add(queue->sched, &facts);
    if (queue->heap_check && assessment->new_edge && assessment->result.outcome == OUTCOME_EXIT)
        heap_check_add(queue->heap_check, input, id, chance, false);
    if (queue->fill_check && assessment->new_edge && assessment->result.outcome == OUTCOME_EXIT)
        fill_check_add(queue->fill_check, (struct waiting_input){input, id, chance}, false);
}
