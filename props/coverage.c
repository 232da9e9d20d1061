#include "props/coverage.h"

#include <elf.h>
#include <inttypes.h>
#include <string.h>

#include "props/runtime_code.h"
#include "util/alloc.h"

#define CONTEXT_INSTRUCTIONS 6

static bool has_run(const struct covered *covered, uint32_t module, const struct block *block)
{
    return executed_bytes(&covered->executed, location_make(module, block->start), block->size);
}

static void count(struct coverage_count *sum, bool covered, bool by_other)
{
    sum->covered += covered;
    sum->only += covered && !by_other;
    sum->total++;
}

static void add_count(struct coverage_count *sum, struct coverage_count more)
{
    sum->covered += more.covered;
    sum->only += more.only;
    sum->total += more.total;
}

/* The uncovered blocks of the function that control can reach from `address` through no other. */
static uint32_t count_behind(const struct covered *covered, uint32_t module,
                             const struct graph *graph, uint64_t address)
{
    AUTO_FREE bool *counted = alloc_zeroed(graph->blocks.count, sizeof *counted);
    address_list open = {0};
    array_push(&open, address);
    uint32_t behind = 0;
    while (open.count) {
        const struct block *block = graph_find(graph, open.items[--open.count]);
        if (!block || counted[block - graph->blocks.items] || has_run(covered, module, block))
            continue;
        counted[block - graph->blocks.items] = true;
        behind++;
        for (size_t i = 0; i < block->successor_count; i++)
            array_push(&open, graph_link(graph, block, i));
    }
    array_free(&open);
    return behind;
}

static void add_branch(struct coverage *coverage, uint32_t module, const struct graph *graph,
                       const struct block *block, struct function_coverage *function)
{
    location branch = location_make(module, block_last(block));
    const uint64_t *sides[2];
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        uint64_t destination = graph_link(graph, block, i);
        sides[i] = covered_side(coverage->covered, branch, destination);
        count(&function->branches, sides[i], covered_side(coverage->other, branch, destination));
    }
    const uint64_t *inputs = sides[0] ?: sides[1];
    if (!inputs || !*inputs || (sides[0] && sides[1]) || block->smashed_side)
        return;
    uint64_t missed = graph_link(graph, block, sides[0] ? 1 : 0);
    array_push(&coverage->stuck,
               (struct stuck_branch){branch, block->start, graph->function.start, missed, *inputs,
                                     count_behind(coverage->covered, module, graph, missed)});
}

static void add_blocks(struct coverage *coverage, uint32_t module,
                       struct function_coverage *function)
{
    const struct graph *graph =
        reach_graph(coverage->covered->reach, location_make(module, function->extent.start));
    if (!graph)
        return;
    array_each (block, &graph->blocks) {
        count(&function->blocks, has_run(coverage->covered, module, block),
              has_run(coverage->other, module, block));
        if (block->ending == FLOW_CONDITIONAL)
            add_branch(coverage, module, graph, block, function);
    }
}

static void add_function(struct coverage *coverage, struct module_coverage *module,
                         struct extent extent)
{
    const struct executed *ours = &coverage->covered->executed, *other = &coverage->other->executed;
    location start = location_make(module->module->index, extent.start);
    uint64_t size = extent.end - extent.start, ran = executed_bytes(ours, start, size);
    struct function_coverage function = {extent, ran, ran && !executed_bytes(other, start, size)};
    struct coverage_count bytes = {ran, size};
    if (function.reached) {
        add_blocks(coverage, module->module->index, &function);
        for (location at = start; at < start + size; at++)
            bytes.only += executed_holds(ours, at) && !executed_holds(other, at);
    }
    add_count(&module->bytes, bytes);
    count(&module->functions, function.reached, !function.only);
    add_count(&module->blocks, function.blocks);
    add_count(&module->branches, function.branches);
    array_push(&module->list, function);
}

static bool is_exported(const struct module *module, uint64_t function)
{
    const struct symbol *symbol = symbols_find(module, function);
    return symbol && symbols_export(module, symbol->name) &&
           function != module_dynamic(module, DT_INIT) &&
           function != module_dynamic(module, DT_FINI);
}

static bool is_idle(const struct covered *covered, const struct module_coverage *module)
{
    if (module_is_program(module->module) || covered->modules.count == 1 ||
        table_get(&covered->modules, module->module->index))
        return false;
    array_each (function, &module->list)
        if (function->reached && is_exported(module->module, function->extent.start))
            return false;
    return true;
}

static void add_module(struct coverage *coverage, struct code *code)
{
    struct module_coverage module = {code->module};
    extent_list functions = {0};
    code_list_functions(code, &functions);
    array_each (function, &functions)
        if (!runtime_code_holds(code->module, function->start))
            add_function(coverage, &module, *function);
    array_free(&functions);
    module.idle = is_idle(coverage->covered, &module);
    array_push(&coverage->modules, module);
}

static int most_covered_first(const void *first, const void *second)
{
    const struct module_coverage *a = first, *b = second;
    if (a->idle != b->idle)
        return a->idle - b->idle;
    if (a->blocks.covered != b->blocks.covered)
        return a->blocks.covered > b->blocks.covered ? -1 : 1;
    return strcmp(a->module->path, b->module->path);
}

static int most_behind_first(const void *first, const void *second)
{
    const struct stuck_branch *a = first, *b = second;
    if (a->blocks_behind != b->blocks_behind)
        return a->blocks_behind > b->blocks_behind ? -1 : 1;
    return (a->branch > b->branch) - (a->branch < b->branch);
}

struct coverage coverage_compute(const struct covered *covered, const struct covered *other)
{
    struct coverage coverage = {covered, other};
    for (uint32_t i = 0; i < program_module_count(covered->reach->program); i++)
        if (table_find(&covered->modules, i))
            add_module(&coverage, reach_code(covered->reach, i));
    if (coverage.modules.count)
        qsort(coverage.modules.items, coverage.modules.count, sizeof *coverage.modules.items,
              most_covered_first);
    if (coverage.stuck.count)
        qsort(coverage.stuck.items, coverage.stuck.count, sizeof *coverage.stuck.items,
              most_behind_first);
    return coverage;
}

char *coverage_drop_idle(struct coverage *coverage)
{
    size_t busy = 0;
    while (busy < coverage->modules.count && !coverage->modules.items[busy].idle)
        busy++;
    if (!busy)
        return NULL;
    char *names = NULL;
    for (size_t i = busy; i < coverage->modules.count; i++) {
        struct module_coverage *module = &coverage->modules.items[i];
        AUTO_FREE char *before = names;
        names = alloc_format("%s%s%s", before ?: "", before ? ", " : "", module->module->name);
        array_free(&module->list);
    }
    coverage->modules.count = busy;
    return names;
}

void coverage_free(struct coverage *coverage)
{
    array_each (module, &coverage->modules)
        array_free(&module->list);
    array_free(&coverage->modules);
    array_free(&coverage->stuck);
}

char *coverage_disassemble(const struct program *program, const struct stuck_branch *stuck)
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
