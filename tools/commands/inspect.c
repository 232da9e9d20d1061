/* inspect.c: `slime-pt inspect`, which lists a binary's functions, blocks and properties. */
#include <ctype.h>
#include <inttypes.h>
#include <jansson.h>
#include <string.h>
#include <unistd.h>

#include "forkserver/command.h"
#include "props/source.h"
#include "props/symbols.h"
#include "props/tokens.h"
#include "tools/commands/commands.h"
#include "tools/options/options.h"
#include "tools/text/format.h"
#include "tools/text/place.h"
#include "tools/text/progress.h"
#include "tools/text/say.h"
#include "util/alloc.h"
#include "util/text.h"

struct inspection {
    bool json, blocks, instructions, dictionary;
    const char *only; /* --function */
    struct code *code;
    struct tokens tokens;
};

/* The figures of a block, or their sums. */
enum column {
    BYTES,
    BLOCKS,
    BRANCHES,
    SWITCHES,
    CMP_CONST,
    MEM,
    FUNC,
    GLOBAL,
    ASSIGN,
    COLUMNS
};
static const char *const column_names[COLUMNS] = {"bytes",    "blocks",    "branches",
                                                  "switches", "cmp_const", "mem",
                                                  "func",     "global",    "global_assign"};

struct row {
    uint64_t values[COLUMNS];
};

static struct row row_of(const struct block *block)
{
    struct block_properties counted = block->properties;
    return (struct row){{block->size, 1, block->ending == FLOW_CONDITIONAL,
                         block->ending == FLOW_INDIRECT_JUMP && block->successor_count,
                         block->scoring_side != SIDE_NONE, counted.mem, counted.func,
                         counted.global, counted.global_assign}};
}

static void add_row(struct row *sum, struct row more)
{
    for (size_t i = 0; i < COLUMNS; i++)
        sum->values[i] += more.values[i];
}

/* `row` is NULL for the headings. */
static void print_row(const char *label, const struct row *row)
{
    printf("%-10s", label);
    for (size_t i = 0; i < COLUMNS; i++) {
        int width = MAX((int)strlen(column_names[i]), 7);
        if (row)
            printf(" %*" PRIu64, width, row->values[i]);
        else
            printf(" %*s", width, column_names[i]);
    }
}

static json_t *json_row(json_t *object, struct row row)
{
    for (size_t i = 0; i < COLUMNS; i++)
        json_object_set_new(object, column_names[i], json_integer((json_int_t)row.values[i]));
    return object;
}

static void print_json(const char *before, json_t *value)
{
    fputs(before, stdout);
    json_dumpf(value, stdout, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    json_decref(value);
}

/* Add the line of `address`, and the inlined functions that it is in, where they are known. */
static json_t *json_source(json_t *object, const struct module *module, uint64_t address)
{
    source_place_list frames = {0};
    source_frames(module, address, &frames);
    json_object_set_new(object, "source", place_line_json(frames.items));
    json_t *inlined = frames.count > 1 ? json_array() : NULL;
    for (size_t i = 0; i + 1 < frames.count; i++)
        json_array_append_new(
            inlined, json_pack("{so*so*}", "function", place_text_json(frames.items[i].function),
                               "called_at", place_line_json(&frames.items[i + 1])));
    json_object_set_new(object, "inlined", inlined);
    array_free(&frames);
    return object;
}

static json_t *json_instructions(struct code *code, const struct block *block)
{
    json_t *list = json_array();
    struct instruction instruction;
    for (uint64_t at = block->start;
         at < block->start + block->size && code_decode(code, at, &instruction);
         at = instruction.flow.next) {
        AUTO_FREE char *text = instruction_text(&instruction);
        json_t *object = json_pack("{sIss}", "address", (json_int_t)at, "text", text);
        json_array_append_new(list, json_source(object, code->module, at));
    }
    return list;
}

/* End the line with the source of `address`, unless that is what `*last` says. */
static void end_line_with_source(const struct module *module, uint64_t address, char **last)
{
    char *source = place_describe(module, address);
    if (source && (!*last || strcmp(source, *last) != 0))
        printf("  at %s", source);
    putchar('\n');
    free(*last);
    *last = source;
}

static void print_instructions(struct code *code, const struct block *block, char **last_source)
{
    struct instruction instruction;
    for (uint64_t at = block->start;
         at < block->start + block->size && code_decode(code, at, &instruction);
         at = instruction.flow.next) {
        AUTO_FREE char *text = instruction_text(&instruction);
        printf("    %" PRIx64 "  %s", at, text);
        end_line_with_source(code->module, at, last_source);
    }
}

static json_t *json_links(const struct graph *graph, const struct block *block, size_t first,
                          size_t count)
{
    json_t *list = json_array();
    for (size_t i = first; i < first + count; i++)
        json_array_append_new(list, json_integer((json_int_t)graph_link(graph, block, i)));
    return list;
}

static json_t *json_block(const struct inspection *inspection, const struct graph *graph,
                          const struct block *block)
{
    json_t *scoring =
        block->scoring_side
            ? json_integer((json_int_t)graph_link(graph, block, block->scoring_side - SIDE_TAKEN))
            : json_null();
    json_t *object = json_pack("{sIsososo}", "address", (json_int_t)block->start, "successors",
                               json_links(graph, block, 0, block->successor_count), "calls",
                               json_links(graph, block, block->successor_count, block->call_count),
                               "scoring_successor", scoring);
    if (inspection->instructions)
        json_object_set_new(object, "instructions", json_instructions(inspection->code, block));
    return json_row(json_source(object, inspection->code->module, block->start), row_of(block));
}

static void print_block(const struct inspection *inspection, const struct graph *graph,
                        const struct block *block)
{
    AUTO_FREE char *label = alloc_format("  %" PRIx64, block->start);
    struct row row = row_of(block);
    print_row(label, &row);
    for (size_t i = 0; i < block->successor_count; i++)
        printf("%s %" PRIx64 "%s", i ? "" : "  ->", graph_link(graph, block, i),
               block->scoring_side == SIDE_TAKEN + i ? "*" : "");
    AUTO_FREE char *source = NULL;
    end_line_with_source(inspection->code->module, block->start, &source);
    if (inspection->instructions)
        print_instructions(inspection->code, block, &source);
}

/* Returns the function's figures. */
static struct row show_function(const struct inspection *inspection, const struct graph *graph,
                                bool first)
{
    struct row sum = {0};
    array_each (block, &graph->blocks)
        add_row(&sum, row_of(block));
    uint64_t address = graph->function.start;
    struct source_place place = source_function(inspection->code->module, address);
    AUTO_FREE char *name = place.function ? text_printable(place.function) : NULL;
    if (inspection->json) {
        json_t *object = json_pack("{sIss?so*}", "address", (json_int_t)address, "name", name,
                                   "source", place_line_json(&place));
        json_t *blocks = json_array();
        array_each (block, &graph->blocks)
            if (inspection->blocks)
                json_array_append_new(blocks, json_block(inspection, graph, block));
        json_row(object, sum);
        if (inspection->blocks)
            json_object_set(object, "block_list", blocks);
        json_decref(blocks);
        print_json(first ? "\n" : ",\n", object);
        return sum;
    }
    AUTO_FREE char *label = alloc_format("%" PRIx64, address);
    print_row(label, &sum);
    AUTO_FREE char *line = place_line(&place);
    printf("%s%s%s%s\n", name ? "  " : "", name ?: "", line ? "  at " : "", line ?: "");
    array_each (block, &graph->blocks)
        if (inspection->blocks)
            print_block(inspection, graph, block);
    return sum;
}

/* In the format of a dictionary file. */
static void print_tokens(struct inspection *inspection, const struct graph *graph)
{
    inspection->tokens.found.count = 0;
    array_each (block, &graph->blocks)
        tokens_scan(&inspection->tokens, inspection->code, block);
    array_each (token, &inspection->tokens.found) {
        putchar('"');
        for (const uint8_t *at = token->data; at < token->data + token->size; at++)
            printf(isprint(*at) && *at != '"' && *at != '\\' ? "%c" : "\\x%02x", *at);
        puts("\"");
    }
}

static void print_start(const struct inspection *inspection)
{
    const struct module *module = inspection->code->module;
    AUTO_FREE char *path = text_printable(module->path);
    if (inspection->json) {
        print_json("{\"path\": ", json_string(path));
        print_json(", \"fixed_address\": ", json_boolean(module->fixed_address));
        print_json(", \"static\": ", json_boolean(module->is_static));
        fputs(", \"functions\": [", stdout);
        return;
    }
    printf("%s: %s, %s\n", path, module->fixed_address ? "fixed-address" : "position-independent",
           module->is_static ? "static" : "dynamic");
    print_row("address", NULL);
    puts("  name");
}

static void print_end(const struct inspection *inspection, struct row total, size_t functions)
{
    if (inspection->json) {
        print_json("\n], \"total\": ", json_row(json_object(), total));
        puts("}");
        return;
    }
    print_row("total", &total);
    printf("  %s\n", format_plural(functions, "function").text);
}

static void show_functions(struct inspection *inspection, const extent_list *functions)
{
    if (!inspection->dictionary)
        print_start(inspection);
    struct row total = {0};
    struct progress progress = progress_begin("Disassembling");
    for (size_t i = 0; i < functions->count && !ferror(stdout); i++) {
        /* On a terminal the listing is its own progress. */
        if (!isatty(STDOUT_FILENO))
            progress_update(&progress, i, functions->count);
        struct graph *graph = graph_build(inspection->code, functions->items[i]);
        if (inspection->dictionary)
            print_tokens(inspection, graph);
        else
            add_row(&total, show_function(inspection, graph, !i));
        graph_destroy(graph);
    }
    progress_clear(&progress);
    if (!inspection->dictionary)
        print_end(inspection, total, functions->count);
}

static void select_named(struct code *code, const struct symbol *symbols, size_t count,
                         const char *name, extent_list *selected)
{
    for (size_t i = 0; i < count; i++)
        if (!strcmp(symbols[i].name, name) && functions_find(code->functions, symbols[i].start).end)
            array_push(selected, functions_find(code->functions, symbols[i].start));
}

/* The functions that have this name, or else the one that holds this hexadecimal address. */
static void select_functions(struct code *code, const char *word, extent_list *selected)
{
    size_t count;
    const struct symbol *symbols = symbols_list(code->module, &count);
    select_named(code, symbols, count, word, selected);
    if (!selected->count) {
        symbols = symbols_list_separate(code->module, &count);
        select_named(code, symbols, count, word, selected);
    }
    char *end;
    struct extent function = functions_find(code->functions, strtoull(word, &end, 16));
    if (!selected->count && *word && !*end && function.end)
        array_push(selected, function);
}

static int inspect(struct inspection *inspection, const struct module *module)
{
    inspection->code = code_create(module);
    extent_list functions = {0};
    int status = 0;
    if (inspection->only)
        select_functions(inspection->code, inspection->only, &functions);
    else
        code_list_functions(inspection->code, &functions);
    if (inspection->only && !functions.count)
        status = say_failure("%s has no function %s: leave out --function to list them",
                             module->path, inspection->only);
    else
        show_functions(inspection, &functions);
    array_free(&functions);
    tokens_free(&inspection->tokens);
    code_destroy(inspection->code);
    return status;
}

int cmd_inspect(int argc, char **argv)
{
    struct inspection inspection = {0};
    const struct flag flags[] = {
        {0, "blocks", NULL, "list each function's blocks", flag_switch, &inspection.blocks},
        {0, "instructions", NULL, "list the blocks with their instructions", flag_switch,
         &inspection.instructions},
        {0, "function", "NAME|ADDRESS", "only this function, with its blocks", flag_text,
         &inspection.only},
        {0, "tokens", NULL, "print the compared constants and strings, as a dictionary",
         flag_switch, &inspection.dictionary},
        {0, "json", NULL, "print JSON", flag_switch, &inspection.json},
        {0},
    };
    const struct usage usage = {
        .command = "inspect",
        .synopsis = "[options] BINARY",
        .about = "Lists the functions of a program or library, stripped or not, with their blocks\n"
                 "and SLIME's block properties. A * marks the side of a branch that counts for\n"
                 "cmp_const. Addresses are those that objdump -d shows.",
        .groups = {{"Options", flags}},
        .operand_count = 1,
    };
    const char *path = options_parse(&usage, argc, argv).words[0];
    if (inspection.dictionary && (inspection.json || inspection.blocks || inspection.instructions))
        options_fail(&usage, "--tokens prints a dictionary, and goes only with --function");
    inspection.blocks |= inspection.instructions || inspection.only;

    struct module *module;
    struct error error;
    AUTO_FREE char *found =
        strchr(path, '/') || access(path, F_OK) == 0 ? NULL : command_search_path(path);
    if (module_open(&module, found ? found : path, &error))
        return say_error(&error);
    int status = inspect(&inspection, module);
    module_close(module);
    return status;
}
