#include "props/reach.h"

void reach_free(struct reach *reach)
{
    array_each (graph, &reach->graphs)
        graph_destroy(*graph);
    array_each (code, &reach->code)
        code_destroy(*code);
    array_free(&reach->nodes);
    array_free(&reach->sums);
    array_free(&reach->implied);
    array_free(&reach->edges);
    array_free(&reach->code);
    array_free(&reach->graphs);
    table_free(&reach->graph_numbers);
    table_free(&reach->node_numbers);
}

struct code *reach_code(struct reach *reach, uint32_t module)
{
    while (reach->code.count <= module)
        array_push(&reach->code, NULL);
    if (!reach->code.items[module])
        reach->code.items[module] = code_create(program_module(reach->program, module));
    return reach->code.items[module];
}

const struct graph *reach_graph(struct reach *reach, location place)
{
    uint32_t module = location_module(place);
    if (module >= program_module_count(reach->program))
        return NULL;
    struct code *code = reach_code(reach, module);
    struct extent function = functions_find(code->functions, location_address(place));
    if (!function.end)
        return NULL;
    uint64_t *number = table_slot(&reach->graph_numbers, location_make(module, function.start));
    if (!*number) {
        array_push(&reach->graphs, graph_build(code, function));
        *number = reach->graphs.count;
    }
    return reach->graphs.items[*number - 1];
}

uint32_t reach_find_node(const struct reach *reach, location place)
{
    return (uint32_t)table_get(&reach->node_numbers, place) - 1;
}

/* The node of the block that holds `address`, or NODE_NONE. PLT stubs have none. */
static uint32_t add_node(struct reach *reach, uint32_t module, uint64_t address)
{
    if (address != location_address(address))
        return NODE_NONE;
    const struct graph *graph = reach_graph(reach, location_make(module, address));
    const struct block *block = graph ? graph_find(graph, address) : NULL;
    if (!block)
        return NODE_NONE;
    uint64_t *number = table_slot(&reach->node_numbers, location_make(module, block->start));
    if (!*number) {
        array_push(&reach->nodes, (struct node){block, graph, module});
        *number = reach->nodes.count;
    }
    return (uint32_t)*number - 1;
}

static uint32_t add_end(struct reach *reach, location place)
{
    return add_node(reach, location_module(place), location_address(place));
}

static void link_node(struct reach *reach, struct node node)
{
    uint32_t first = (uint32_t)reach->implied.count;
    const struct block *block = node.block;
    for (size_t i = block_branches(block) ? block->successor_count : 0;
         i < block->successor_count + block->call_count; i++) {
        uint32_t next = add_node(reach, node.module, graph_link(node.graph, block, i));
        if (next != NODE_NONE)
            array_push(&reach->implied, next);
    }
    array_push(&reach->sums,
               (struct node_sum){block->properties, first, (uint32_t)reach->implied.count - first});
}

/* A function pointer may lead to a PLT stub, which is no block. */
static bool is_stub(struct reach *reach, location place)
{
    return location_module(place) < program_module_count(reach->program) &&
           code_callee(reach_code(reach, location_module(place)),
                       &(struct flow){.target = location_address(place)})
               .name;
}

static struct reach_edge place_edge(struct reach *reach, struct edge edge)
{
    struct reach_edge found = {add_end(reach, edge.branch), NODE_NONE, .resolved = true};
    if (found.source != NODE_NONE) {
        const struct node *source = &reach->nodes.items[found.source];
        if (block_branches(source->block) &&
            block_last(source->block) == location_address(edge.branch) &&
            source->module == location_module(edge.destination))
            found.successor =
                (uint16_t)(1 + graph_successor_index(source->graph, source->block,
                                                     location_address(edge.destination)));
        found.scores = found.successor && found.successor == source->block->scoring_side;
    }
    if (found.successor || !is_stub(reach, edge.destination))
        found.destination = add_end(reach, edge.destination);
    return found;
}

void reach_resolve(struct reach *reach, uint32_t id)
{
    while (reach->edges.count <= id)
        array_push(&reach->edges, (struct reach_edge){0});
    reach->edges.items[id] = place_edge(reach, program_edge(reach->program, id));
    while (reach->sums.count < reach->nodes.count)
        link_node(reach, reach->nodes.items[reach->sums.count]);
}
