#include "tools/coverage/lines.h"

#include <string.h>
#include <xxhash.h>

#include "props/runtime_code.h"
#include "props/source.h"

/* The tables hold an index plus one. */
struct collector {
    const struct coverage *coverage;
    const struct module *module; /* the one at hand */
    struct lines lines;
    struct table files;     /* by a hash of the path */
    struct table numbers;   /* by line_key() */
    struct table functions; /* by a hash of the file and the name */
};

static size_t find_file(struct collector *collector, const char *path)
{
    uint64_t *number = table_slot(&collector->files, XXH3_64bits(path, strlen(path)));
    if (!*number) {
        array_push(&collector->lines.files, (struct source_file){path});
        *number = collector->lines.files.count;
    }
    return *number - 1;
}

static uint64_t line_key(size_t file, int line)
{
    return (uint64_t)file << 32 | (uint32_t)line;
}

static bool has_run(const struct collector *collector, const struct covered *covered,
                    struct extent code)
{
    return executed_bytes(&covered->executed, location_make(collector->module->index, code.start),
                          code.end - code.start);
}

static void add_line(struct collector *collector, const char *path, int line, struct extent code)
{
    size_t index = find_file(collector, path);
    struct source_file *file = &collector->lines.files.items[index];
    uint64_t *number = table_slot(&collector->numbers, line_key(index, line));
    if (!*number) {
        array_push(&file->lines, (struct source_line){(uint64_t)line});
        *number = file->lines.count;
    }
    struct source_line *known = &file->lines.items[*number - 1];
    known->ran |= has_run(collector, collector->coverage->covered, code);
    known->ran_for_other |= has_run(collector, collector->coverage->other, code);
}

static uint64_t inputs_taking(const struct coverage *coverage, location branch,
                              uint64_t destination)
{
    const uint64_t *inputs = covered_side(coverage->covered, branch, destination);
    return inputs && !covered_side(coverage->other, branch, destination) ? MAX(*inputs, 1) : 0;
}

static void add_branches(struct collector *collector, const struct source_row *row)
{
    const struct coverage *coverage = collector->coverage;
    const struct module *module = collector->module;
    size_t index = find_file(collector, row->file);
    if (!table_find(&collector->numbers, line_key(index, row->line)))
        return;
    struct flow flow;
    for (uint64_t at = row->start;
         at < row->end && instruction_flow(&flow, module_bytes(module, at), at); at = flow.next) {
        location branch = location_make(module->index, at);
        if (flow.kind == FLOW_CONDITIONAL)
            array_push(&collector->lines.files.items[index].branches,
                       (struct line_branch){(uint64_t)row->line,
                                            branch,
                                            executed_holds(&coverage->covered->executed, branch),
                                            {inputs_taking(coverage, branch, flow.next),
                                             inputs_taking(coverage, branch, flow.target)}});
    }
}

static void add_function(void *context, const struct source_place *place, struct extent code)
{
    struct collector *collector = context;
    if (!place->file || !place->function)
        return;
    add_line(collector, place->file, place->line, code);
    size_t index = find_file(collector, place->file);
    struct source_file *file = &collector->lines.files.items[index];
    uint64_t key = XXH3_64bits_withSeed(place->function, strlen(place->function), index);
    uint64_t *number = table_slot(&collector->functions, key);
    if (!*number) {
        array_push(&file->functions,
                   (struct line_function){(uint64_t)place->line, place->function});
        *number = file->functions.count;
    }
    struct line_function *known = &file->functions.items[*number - 1];
    known->ran |= has_run(collector, collector->coverage->covered, code);
    known->ran_for_other |= has_run(collector, collector->coverage->other, code);
}

static void add_module(struct collector *collector, const struct module_coverage *module)
{
    collector->module = module->module;
    source_row_list rows = {0};
    source_rows(module->module, &rows);
    if (!rows.count) {
        array_push(&collector->lines.left_out, module->module);
        return;
    }
    array_each (row, &rows)
        if (row->statement && !runtime_code_holds(module->module, row->start))
            add_line(collector, row->file, row->line, source_row_code(row));
    array_each (function, &module->list) {
        struct source_place place = source_definition(module->module, function->extent.start);
        add_function(collector, &place, function->extent);
    }
    source_inlined_copies(module->module, add_function, collector);
    array_each (row, &rows)
        add_branches(collector, row);
    array_free(&rows);
}

static int compare_branches(const void *first, const void *second)
{
    const struct line_branch *a = first, *b = second;
    if (a->line != b->line)
        return a->line < b->line ? -1 : 1;
    return (a->branch > b->branch) - (a->branch < b->branch);
}

static int compare_files(const void *first, const void *second)
{
    const struct source_file *a = first, *b = second;
    return strcmp(a->path, b->path);
}

static void free_file(struct source_file *file)
{
    array_free(&file->lines);
    array_free(&file->branches);
    array_free(&file->functions);
}

/* Compilers also name what is no file, such as <built-in>. */
static void tidy(struct lines *lines)
{
    size_t kept = 0;
    array_each (file, &lines->files) {
        if (!file->lines.count || *basename(file->path) == '<') {
            free_file(file);
            continue;
        }
        array_sort(file->lines.items, file->lines.count, sizeof *file->lines.items);
        array_sort(file->functions.items, file->functions.count, sizeof *file->functions.items);
        if (file->branches.count)
            qsort(file->branches.items, file->branches.count, sizeof *file->branches.items,
                  compare_branches);
        lines->files.items[kept++] = *file;
    }
    lines->files.count = kept;
    if (kept)
        qsort(lines->files.items, kept, sizeof *lines->files.items, compare_files);
}

struct lines lines_collect(const struct coverage *coverage)
{
    struct collector collector = {coverage};
    array_each (module, &coverage->modules)
        add_module(&collector, module);
    tidy(&collector.lines);
    table_free(&collector.files);
    table_free(&collector.numbers);
    table_free(&collector.functions);
    return collector.lines;
}

void lines_free(struct lines *lines)
{
    array_each (file, &lines->files)
        free_file(file);
    array_free(&lines->files);
    array_free(&lines->left_out);
}
