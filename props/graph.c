#include "props/graph.h"

#include "util/alloc.h"

struct builder {
    struct graph *graph;
    struct survey survey;
    struct rules rules;
    address_list calls; /* of the block being read */
};

static void add_call(struct builder *builder, const struct flow *flow)
{
    uint64_t callee = code_callee(builder->rules.code, flow).address;
    if (callee)
        array_push(&builder->calls, callee);
}

static void link_successors(struct builder *builder, const struct instruction *last)
{
    address_list *links = &builder->graph->links;
    const struct flow *flow = &last->flow;
    const struct survey_switch *found = survey_find_switch(&builder->survey, last->address);
    if (found) {
        array_each (target, &found->targets)
            array_push(links, *target);
    } else if (flow->kind == FLOW_CONDITIONAL) {
        array_push(links, flow->target);
        array_push(links, flow->next);
    } else if (flow->kind == FLOW_JUMP) {
        if (code_is_tail_call(builder->rules.code, builder->survey.function, flow))
            add_call(builder, flow);
        else
            array_push(links, flow->target);
    } else if (!(survey_marks(&builder->survey, last->address) & SURVEY_LAST)) {
        array_push(links, flow->next);
    }
}

static void add_block(struct builder *builder, uint64_t start)
{
    struct graph *graph = builder->graph;
    struct rules *rules = &builder->rules;
    const struct block *before = graph_find(graph, start - 1);
    bool keeps_flags = before && before->ending == FLOW_CONDITIONAL;
    *rules = (struct rules){rules->code, rules->survey,
                            .flags = keeps_flags ? rules->flags : RULES_OTHER};
    builder->calls.count = 0;

    struct block block = {.start = start, .first_link = (uint32_t)graph->links.count};
    struct instruction last;
    for (uint64_t at = start;; at = last.flow.next) {
        code_decode(rules->code, at, &last);
        block_properties_add(&block.properties, rules_step(rules, &last));
        if (last.flow.kind == FLOW_CALL)
            add_call(builder, &last.flow);
        uint8_t next = survey_marks(&builder->survey, last.flow.next);
        if (survey_marks(&builder->survey, at) & SURVEY_LAST ||
            (next & (SURVEY_INSTRUCTION | SURVEY_BLOCK)) != SURVEY_INSTRUCTION)
            break;
    }
    block.size = (uint32_t)(last.flow.next - start);
    block.last_length = last.info.length;
    block.ending = (uint8_t)last.flow.kind;
    if (last.flow.kind == FLOW_CONDITIONAL) {
        block.scoring_side = (uint8_t)rules_scoring_side(rules, &last);
        block.smashed_side = (uint8_t)rules_smashed_side(rules, &last);
    }
    link_successors(builder, &last);
    block.successor_count = (uint32_t)graph->links.count - block.first_link;
    block.call_count = (uint32_t)builder->calls.count;
    array_each (callee, &builder->calls)
        array_push(&graph->links, *callee);
    array_push(&graph->blocks, block);
}

struct graph *graph_build(struct code *code, struct extent function)
{
    struct graph *graph = alloc_zeroed(1, sizeof *graph);
    graph->function = function;
    struct builder builder = {graph, survey_function(code, function), {code, &builder.survey}};
    for (uint64_t at = function.start; at < function.end; at++) {
        uint8_t marks = survey_marks(&builder.survey, at);
        if (marks & SURVEY_BLOCK && marks & SURVEY_INSTRUCTION)
            add_block(&builder, at);
    }
    survey_free(&builder.survey);
    array_free(&builder.calls);
    return graph;
}

void graph_destroy(struct graph *graph)
{
    array_free(&graph->blocks);
    array_free(&graph->links);
    free(graph);
}

const struct block *graph_find(const struct graph *graph, uint64_t address)
{
    const struct block *blocks = graph->blocks.items;
    size_t rank = array_rank(blocks, graph->blocks.count, sizeof *blocks, address);
    return rank && address - blocks[rank - 1].start < blocks[rank - 1].size ? &blocks[rank - 1]
                                                                            : NULL;
}

int graph_successor_index(const struct graph *graph, const struct block *block, uint64_t address)
{
    for (uint32_t i = 0; i < block->successor_count; i++)
        if (graph_link(graph, block, i) == address)
            return (int)i;
    return -1;
}
