#include "props/coverage.h"

#include <inttypes.h>

#include "props/reach.h"
#include "props/symbols.h"
#include "util/alloc.h"

#define CONTEXT_INSTRUCTIONS 6

struct tally {
    struct coverage *coverage;
    struct reach reach; /* its nodes are the covered blocks */
    const uint32_t *inputs;
};

static bool is_covered(const struct tally *tally, uint32_t module, const struct block *block)
{
    return reach_find_node(&tally->reach, location_make(module, block->start)) != NODE_NONE;
}

static uint32_t inputs_taking(const struct tally *tally, location branch, uint64_t destination)
{
    struct edge edge = {branch, location_make(location_module(branch), destination)};
    uint32_t id = program_find_edge(tally->reach.program, edge);
    return id == EDGE_NONE ? 0 : tally->inputs[id];
}

/* The uncovered blocks of the function that control can reach from `address` through no other. */
static uint32_t count_behind(const struct tally *tally, uint32_t module, const struct graph *graph,
                             uint64_t address)
{
    AUTO_FREE bool *counted = alloc_zeroed(graph->blocks.count, sizeof *counted);
    address_list open = {0};
    array_push(&open, address);
    uint32_t count = 0;
    while (open.count) {
        const struct block *block = graph_find(graph, open.items[--open.count]);
        if (!block || counted[block - graph->blocks.items] || is_covered(tally, module, block))
            continue;
        counted[block - graph->blocks.items] = true;
        count++;
        for (size_t i = 0; i < block->successor_count; i++)
            array_push(&open, graph_link(graph, block, i));
    }
    array_free(&open);
    return count;
}

static void add_branch(struct tally *tally, uint32_t module, const struct graph *graph,
                       const struct block *block, struct function_coverage *function)
{
    location branch = location_make(module, block_last(block));
    uint32_t taken = inputs_taking(tally, branch, graph_link(graph, block, 0));
    uint32_t next = inputs_taking(tally, branch, graph_link(graph, block, 1));
    function->branches.total += 2;
    function->branches.covered += (taken != 0) + (next != 0);
    if (!taken == !next || block->smashed_side)
        return;
    uint64_t missed = graph_link(graph, block, taken ? 1 : 0);
    array_push(&tally->coverage->stuck,
               (struct stuck_branch){branch, block->start, function->address, function->name,
                                     missed, taken + next,
                                     count_behind(tally, module, graph, missed)});
}

static void add_count(struct coverage_count *sum, struct coverage_count more)
{
    sum->covered += more.covered;
    sum->total += more.total;
}

static void add_function(struct tally *tally, struct module_coverage *module,
                         const struct graph *graph)
{
    uint32_t index = module->module->index;
    const struct symbol *symbol = symbols_find(module->module, graph->function.start);
    struct function_coverage function = {graph->function.start, symbol ? symbol->name : NULL};
    array_each (block, &graph->blocks) {
        add_count(&function.blocks, (struct coverage_count){is_covered(tally, index, block), 1});
        if (block->ending == FLOW_CONDITIONAL)
            add_branch(tally, index, graph, block, &function);
    }
    module->reached_code_bytes += graph->function.end - graph->function.start;
    add_count(&module->blocks, function.blocks);
    add_count(&module->branches, function.branches);
    array_push(&module->functions, function);
}

static void add_module(struct tally *tally, struct code *code, const struct table *reached)
{
    struct module_coverage module = {code->module};
    extent_list functions = {0};
    code_list_functions(code, &functions);
    module.function_count = (uint32_t)functions.count;
    array_each (function, &functions) {
        location place = location_make(code->module->index, function->start);
        module.code_bytes += function->end - function->start;
        if (table_find(reached, place))
            add_function(tally, &module, reach_graph(&tally->reach, place));
    }
    array_free(&functions);
    if (module.functions.count)
        array_push(&tally->coverage->modules, module);
}

/* An edge from another build of the module rarely starts at a branch that can go there. */
static bool fits(struct program *program, struct edge edge)
{
    const struct module *module = program_module(program, location_module(edge.branch));
    uint64_t address = location_address(edge.branch);
    struct flow flow;
    if (!module || !instruction_flow(&flow, module_bytes(module, address), address))
        return false;
    if (flow.kind == FLOW_CONDITIONAL)
        return edge.destination == location_make(module->index, flow.target) ||
               edge.destination == location_make(module->index, flow.next);
    return flow.kind == FLOW_INDIRECT_JUMP || flow.kind == FLOW_INDIRECT_CALL;
}

static int most_behind_first(const void *first, const void *second)
{
    const struct stuck_branch *a = first, *b = second;
    if (a->blocks_behind != b->blocks_behind)
        return a->blocks_behind > b->blocks_behind ? -1 : 1;
    return (a->branch > b->branch) - (a->branch < b->branch);
}

void coverage_compute(struct coverage *coverage, struct program *program, const uint32_t *inputs)
{
    struct tally tally = {coverage, {program}, inputs};
    for (uint32_t id = 0; id < program_edge_count(program); id++)
        if (inputs[id] && fits(program, program_edge(program, id)))
            reach_edge(&tally.reach, id);
    struct table reached = {0};
    array_each (node, &tally.reach.nodes)
        table_slot(&reached, location_make(node->module, node->graph->function.start));
    array_each (code, &tally.reach.code)
        if (*code)
            add_module(&tally, *code, &reached);
    if (coverage->stuck.count)
        qsort(coverage->stuck.items, coverage->stuck.count, sizeof *coverage->stuck.items,
              most_behind_first);
    table_free(&reached);
    reach_free(&tally.reach);
}

void coverage_free(struct coverage *coverage)
{
    array_each (module, &coverage->modules)
        array_free(&module->functions);
    array_free(&coverage->modules);
    array_free(&coverage->stuck);
}

char *coverage_disassemble(struct program *program, const struct stuck_branch *stuck)
{
    const struct module *module = program_module(program, location_module(stuck->branch));
    address_list starts = {0};
    struct instruction instruction;
    for (uint64_t at = stuck->context;
         at <= location_address(stuck->branch) &&
         instruction_flow(&instruction.flow, module_bytes(module, at), at);
         at = instruction.flow.next)
        array_push(&starts, at);
    char *text = alloc_zeroed(1, 1);
    for (size_t i = starts.count - MIN(starts.count, CONTEXT_INSTRUCTIONS); i < starts.count; i++) {
        instruction_decode(&instruction, module_bytes(module, starts.items[i]), starts.items[i]);
        AUTO_FREE char *before = text;
        AUTO_FREE char *line = instruction_text(&instruction);
        text = alloc_format("%s%" PRIx64 "  %s\n", before, instruction.address, line);
    }
    array_free(&starts);
    return text;
}
