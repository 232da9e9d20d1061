#include "props/covered.h"

void covered_add(struct covered *covered, struct edge edge, uint64_t inputs)
{
    uint32_t id = program_edge_id(covered->reach->program, edge);
    if (id == EDGE_NONE)
        return;
    uint64_t *number = table_slot(&covered->edges, id);
    *number = MAX(*number, inputs);
    table_slot(&covered->modules, location_module(edge.branch));
    *table_slot(&covered->modules, location_module(edge.destination)) |=
        location_module(edge.destination) != location_module(edge.branch);
}

void covered_join(struct covered *covered, const struct covered *more)
{
    const struct program *program = covered->reach->program;
    for (uint32_t id = 0; id < program_edge_count(program); id++)
        if (table_find(&more->edges, id))
            covered_add(covered, program_edge(program, id), table_get(&more->edges, id));
}

void covered_infer(struct covered *covered)
{
    const struct program *program = covered->reach->program;
    edge_list edges = {0};
    for (uint32_t id = 0; id < program_edge_count(program); id++)
        if (table_find(&covered->edges, id))
            array_push(&edges, program_edge(program, id));
    executed_infer(&covered->executed, covered->reach, &edges, &covered->entries);
    array_free(&edges);
}

void covered_free(struct covered *covered)
{
    table_free(&covered->edges);
    table_free(&covered->modules);
    array_free(&covered->entries);
    executed_free(&covered->executed);
}

const uint64_t *covered_side(const struct covered *covered, location branch, uint64_t destination)
{
    if (!covered->edges.count)
        return NULL;
    struct edge edge = {branch, location_make(location_module(branch), destination)};
    return table_find(&covered->edges, program_find_edge(covered->reach->program, edge));
}
