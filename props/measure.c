#include "props/measure.h"

#include <string.h>

#include "props/reach.h"
#include "props/tokens.h"
#include "util/alloc.h"

#define WORD_BITS 64

/* A bit for each node; only the words that are not zero. Nodes that run together were mostly first
 * seen together, so the words are well filled. */
struct block_set {
    uint32_t count;
    struct __attribute__((packed)) block_word {
        uint32_t index;
        uint64_t bits;
    } words[];
};

/* A word's worth of nodes, as of the last refresh. */
struct standing {
    uint64_t near_crash;
    uint64_t untouched, more_untouched; /* at least one out-edge, and at least two */
};

struct measure {
    struct reach reach;
    ARRAY(uint64_t) in_run;  /* a bit for each node; zero between runs */
    ARRAY(uint32_t) entered; /* room for a list of them */

    ARRAY(location) near_crash; /* the starts of blocks */
    ARRAY(uint16_t) untouched;  /* by node */
    ARRAY(struct standing) standings;

    struct tokens tokens;
    size_t scanned_nodes, given_tokens;
};

struct measure *measure_create(struct program *program)
{
    struct measure *measure = alloc_zeroed(1, sizeof *measure);
    measure->reach.program = program;
    return measure;
}

void measure_destroy(struct measure *measure)
{
    reach_free(&measure->reach);
    tokens_free(&measure->tokens);
    array_free(&measure->in_run);
    array_free(&measure->entered);
    array_free(&measure->near_crash);
    array_free(&measure->untouched);
    array_free(&measure->standings);
    free(measure);
}

static uint64_t bit_of(size_t node)
{
    return (uint64_t)1 << node % WORD_BITS;
}

/* Put `node` into the run and at `end` of the list, unless it is there. Returns the new end. There
 * is no branch on that, since it is unpredictable. */
static uint32_t *enter(uint64_t *in_run, uint32_t *end, uint32_t node)
{
    if (node == NODE_NONE)
        return end;
    uint64_t word = in_run[node / WORD_BITS];
    in_run[node / WORD_BITS] = word | bit_of(node);
    *end = node;
    return end + !(word & bit_of(node));
}

static struct block_set *take_blocks(struct measure *measure)
{
    size_t count = 0;
    array_each (word, &measure->in_run)
        count += *word != 0;
    struct block_set *set = alloc_zeroed(1, sizeof *set + count * sizeof *set->words);
    for (uint32_t i = 0; i < measure->in_run.count; i++) {
        if (measure->in_run.items[i])
            set->words[set->count++] = (struct block_word){i, measure->in_run.items[i]};
        measure->in_run.items[i] = 0;
    }
    return set;
}

struct block_set *measure_trace(struct measure *measure, struct hits hits,
                                struct trace_properties *properties)
{
    struct reach *reach = &measure->reach;
    for (size_t i = 0; i < hits.count; i++)
        reach_edge(reach, hits.items[i].id);
    while (measure->in_run.count * WORD_BITS < reach->nodes.count)
        array_push(&measure->in_run, 0);
    uint64_t *in_run = measure->in_run.items;
    uint32_t *end = array_reserve(&measure->entered, reach->nodes.count + 1);

    uint32_t scoring = 0, repeated = 0;
    for (size_t i = 0; i < hits.count; i++) {
        struct reach_edge edge = reach->edges.items[hits.items[i].id];
        end = enter(in_run, enter(in_run, end, edge.source), edge.destination);
        scoring += edge.scores;
        repeated += hits.items[i].count >= 2;
    }
    struct block_properties sum = {0};
    for (const uint32_t *next = measure->entered.items; next < end; next++) {
        const struct node_sum *node = &reach->sums.items[*next];
        block_properties_add(&sum, node->properties);
        for (size_t i = 0; i < node->implied_count; i++)
            end = enter(in_run, end, reach->implied.items[node->first_implied + i]);
    }
    *properties = (struct trace_properties){
        .bit_num = (uint32_t)hits.count,
        .cmp_const_num = scoring,
        .loop_num = repeated,
        .mem_num = sum.mem,
        .func_num = sum.func,
        .global_num = sum.global,
        .global_assign_num = sum.global_assign,
    };
    return take_blocks(measure);
}

void measure_mark_crash(struct measure *measure, location place)
{
    const struct graph *graph = reach_graph(&measure->reach, place);
    const struct block *crashed = graph ? graph_find(graph, location_address(place)) : NULL;
    if (!crashed)
        return;
    uint32_t module = location_module(place);
    array_each (block, &graph->blocks)
        if (block == crashed || graph_successor_index(graph, block, crashed->start) >= 0)
            array_push(&measure->near_crash, location_make(module, block->start));
    for (size_t i = 0; i < crashed->successor_count; i++)
        array_push(&measure->near_crash, location_make(module, graph_link(graph, crashed, i)));
}

/* The out-edges of a block that an input could take. */
static uint16_t count_out_edges(const struct node *node)
{
    const struct block *block = node->block;
    if (!block_branches(block))
        return 0;
    bool one_way = block->ending == FLOW_CONDITIONAL &&
                   (block->smashed_side ||
                    graph_link(node->graph, block, 0) == graph_link(node->graph, block, 1));
    return one_way ? 1 : (uint16_t)block->successor_count;
}

void measure_refresh(struct measure *measure, const uint8_t *seen)
{
    struct reach *reach = &measure->reach;
    uint32_t edge_count = program_edge_count(reach->program);
    for (uint32_t id = 0; id < edge_count; id++)
        if (seen[id])
            reach_edge(reach, id);

    measure->untouched.count = 0;
    array_each (node, &reach->nodes)
        array_push(&measure->untouched, count_out_edges(node));
    uint16_t *untouched = measure->untouched.items;
    for (size_t id = 0; id < reach->edges.count; id++) {
        struct reach_edge edge = reach->edges.items[id];
        if (seen[id] && edge.successor && untouched[edge.source] &&
            edge.successor != reach->nodes.items[edge.source].block->smashed_side)
            untouched[edge.source]--;
    }

    measure->standings.count = ROUND_UP(reach->nodes.count, WORD_BITS) / WORD_BITS;
    struct standing *standings = array_reserve(&measure->standings, measure->standings.count);
    memset(standings, 0, measure->standings.count * sizeof *standings);
    for (size_t node = 0; node < reach->nodes.count; node++) {
        standings[node / WORD_BITS].untouched |= untouched[node] ? bit_of(node) : 0;
        standings[node / WORD_BITS].more_untouched |= untouched[node] > 1 ? bit_of(node) : 0;
    }
    array_each (place, &measure->near_crash) {
        uint32_t node = reach_find_node(reach, *place);
        if (node != NODE_NONE)
            standings[node / WORD_BITS].near_crash |= bit_of(node);
    }
}

struct dynamic_properties measure_dynamic(const struct measure *measure,
                                          const struct block_set *blocks)
{
    struct dynamic_properties sum = {0};
    for (size_t i = 0; i < blocks->count && blocks->words[i].index < measure->standings.count;
         i++) {
        struct block_word word = blocks->words[i];
        const struct standing *standing = &measure->standings.items[word.index];
        sum.crash_num += (uint32_t)__builtin_popcountll(word.bits & standing->near_crash);
        sum.untouch_num += (uint32_t)__builtin_popcountll(word.bits & standing->untouched);
        for (uint64_t left = word.bits & standing->more_untouched; left; left &= left - 1)
            sum.untouch_num +=
                measure->untouched.items[word.index * WORD_BITS + __builtin_ctzll(left)] - 1U;
    }
    return sum;
}

bool measure_next_token(struct measure *measure, struct bytes *token)
{
    struct tokens *tokens = &measure->tokens;
    while (measure->given_tokens == tokens->found.count) {
        if (measure->scanned_nodes == measure->reach.nodes.count)
            return false;
        const struct node *node = &measure->reach.nodes.items[measure->scanned_nodes++];
        measure->given_tokens = tokens->found.count = 0;
        tokens_scan(tokens, reach_code(&measure->reach, node->module), node->block);
    }
    const struct token_text *next = &tokens->found.items[measure->given_tokens++];
    *token = (struct bytes){next->data, next->size};
    return true;
}
