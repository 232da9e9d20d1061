#include "props/source.h"

#include <dwarf.h>
#include <string.h>

#include "props/debug_file.h"
#include "props/symbols.h"
#include "util/alloc.h"

#define DEPTH_LIMIT 200 /* of entries inside entries */

/* The linker leaves the entries of code that it has dropped, at addresses such as 0. */
static void add_ranges(const struct module *module, Dwarf_Die *entry, debug_range_list *list)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;)
        if (start > 1 && start < end && module_is_code(module, start + module->debug->bias))
            array_push(list, (struct debug_range){start, end, *entry});
}

static Dwarf_Die *find_entry(const debug_range_list *list, uint64_t address)
{
    size_t rank = array_rank(list->items, list->count, sizeof *list->items, address);
    return rank && address < list->items[rank - 1].end ? &list->items[rank - 1].entry : NULL;
}

/* libdw's own look-up needs an index that Clang does not write. */
static const debug_range_list *units_of(const struct module *module)
{
    struct debug_index *index = module->debug;
    if (index->has_units)
        return &index->units;
    index->has_units = true;
    Dwfl_Module *file = debug_file_of(module);
    Dwarf *dwarf = file ? dwfl_module_getdwarf(file, &index->bias) : NULL;
    Dwarf_Die entry;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &entry, NULL) == 0;)
        add_ranges(module, &entry, &index->units);
    array_sort(index->units.items, index->units.count, sizeof *index->units.items);
    return &index->units;
}

/* Drops "." and "NAME/.." in place, so that a header has one name in all units. */
static void simplify_path(char *path)
{
    char *root = path + (*path == '/'), *out = root;
    size_t removable = 0;
    for (const char *part = root; *part; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        bool up = length == 2 && part[0] == '.' && part[1] == '.';
        if (up && removable) {
            out = memrchr(root, '/', (size_t)(out - root)) ?: root;
            removable--;
        } else if (length > 1 || (length == 1 && *part != '.')) {
            if (out > root)
                *out++ = '/';
            out = (char *)memmove(out, part, length) + length;
            removable += !up;
        }
        part += length;
    }
    *out = '\0';
}

static const char *full_path(struct debug_index *index, Dwarf_Die *unit, const char *name)
{
    if (!name)
        return NULL;
    uint64_t *number = table_slot(&index->path_numbers, (uintptr_t)name);
    if (!*number) {
        Dwarf_Attribute attribute;
        const char *directory =
            dwarf_formstring(dwarf_attr_integrate(unit, DW_AT_comp_dir, &attribute));
        char *path = *name != '/' && directory && *directory == '/'
                         ? alloc_format("%s/%s", directory, name)
                         : alloc_format("%s", name);
        simplify_path(path);
        array_push(&index->paths, path);
        *number = index->paths.count;
    }
    return index->paths.items[*number - 1];
}

/* Set the file and the line of `place` from two attributes of `entry`, if it has them.
 * dwarf_decl_file() would take file 0 for none, which in DWARF 5 is the unit's own. */
static void read_line(struct debug_index *index, Dwarf_Die *entry, unsigned file_attribute,
                      unsigned line_attribute, struct source_place *place)
{
    Dwarf_Attribute attribute;
    Dwarf_Word line, file;
    Dwarf_Die unit;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr_integrate(entry, line_attribute, &attribute), &line) || !line ||
        dwarf_formudata(dwarf_attr_integrate(entry, file_attribute, &attribute), &file) ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&unit, &files, NULL))
        return;
    place->file = full_path(index, &unit, dwarf_filesrc(files, file, NULL, NULL));
    place->line = (int)line;
}

static const char *entry_name(Dwarf_Die *entry)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, DW_AT_linkage_name, &attribute))
               ?: dwarf_diename(entry);
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is limited */
static void collect_below(const struct module *module, Dwarf_Die *parent, int tag, int depth,
                          debug_range_list *list)
{
    Dwarf_Die child;
    if (depth == DEPTH_LIMIT || dwarf_child(parent, &child))
        return;
    do {
        if (dwarf_tag(&child) == tag)
            add_ranges(module, &child, list);
        collect_below(module, &child, tag, depth + 1, list);
    } while (dwarf_siblingof(&child, &child) == 0);
}

/* Append the code of the unit's entries that have this tag. With -gsplit-dwarf they are in a file
 * of their own. */
static void collect(const struct module *module, Dwarf_Die *unit, int tag, debug_range_list *list)
{
    Dwarf_Die split = {0};
    dwarf_cu_info(unit->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
    collect_below(module, split.addr ? &split : unit, tag, 0, list);
}

static Dwarf_Die *find_unit(const struct module *module, uint64_t address)
{
    const debug_range_list *units = units_of(module);
    return find_entry(units, address - module->debug->bias);
}

static Dwarf_Die *find_function(const struct module *module, uint64_t address)
{
    struct debug_index *index = module->debug;
    Dwarf_Die *unit = find_unit(module, address);
    if (!unit)
        return NULL;
    uint64_t *number = table_slot(&index->function_numbers, (uintptr_t)unit->addr);
    if (!*number) {
        debug_range_list functions = {0};
        collect(module, unit, DW_TAG_subprogram, &functions);
        array_sort(functions.items, functions.count, sizeof *functions.items);
        array_push(&index->functions, functions);
        *number = index->functions.count;
    }
    return find_entry(&index->functions.items[*number - 1], address - index->bias);
}

static const char *function_name(const struct module *module, uint64_t address)
{
    const char *name = symbols_name(module, address);
    Dwarf_Die *function = name ? NULL : find_function(module, address);
    return function ? entry_name(function) : name;
}

static struct source_place line_at(const struct module *module, uint64_t address)
{
    struct source_place place = {0};
    Dwarf_Die *unit = find_unit(module, address);
    Dwarf_Line *row = unit ? dwarf_getsrc_die(unit, address - module->debug->bias) : NULL;
    if (row && dwarf_lineno(row, &place.line) == 0 && place.line)
        place.file = full_path(module->debug, unit, dwarf_linesrc(row, NULL, NULL));
    return place;
}

/* Move `scope` to its child that holds `address`, if there is one. */
static bool enter_scope(Dwarf_Die *scope, uint64_t address)
{
    Dwarf_Die child;
    for (int end = dwarf_child(scope, &child); !end; end = dwarf_siblingof(&child, &child))
        if (dwarf_haspc(&child, address) > 0) {
            *scope = child;
            return true;
        }
    return false;
}

void source_frames(const struct module *module, uint64_t address, source_place_list *frames)
{
    ARRAY(Dwarf_Die) copies = {0};
    Dwarf_Die *function = find_function(module, address);
    if (function)
        for (Dwarf_Die scope = *function; enter_scope(&scope, address - module->debug->bias);)
            if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
                array_push(&copies, scope);

    struct source_place place = line_at(module, address);
    while (copies.count) {
        Dwarf_Die *copy = &copies.items[--copies.count];
        array_push(frames, (struct source_place){entry_name(copy), place.file, place.line, true});
        place = (struct source_place){0};
        read_line(module->debug, copy, DW_AT_call_file, DW_AT_call_line, &place);
    }
    place.function = function_name(module, address);
    array_push(frames, place);
    array_free(&copies);
}

struct source_place source_function(const struct module *module, uint64_t address)
{
    struct source_place place = line_at(module, address);
    Dwarf_Die *function = find_function(module, address);
    if (function)
        read_line(module->debug, function, DW_AT_decl_file, DW_AT_decl_line, &place);
    place.function = function_name(module, address);
    return place;
}

struct source_place source_definition(const struct module *module, uint64_t address)
{
    struct source_place place = source_function(module, address);
    Dwarf_Die *function = find_function(module, address);
    if (function && place.function && strchr(place.function, '.'))
        place.function = entry_name(function);
    return place;
}

char *source_place_text(const struct source_place *place)
{
    return place->file ? alloc_format("%s:%d", place->file, place->line) : NULL;
}

/* A unit has a range for each stretch of its code. The caller frees the list. */
static debug_range_list distinct_units(const struct module *module)
{
    debug_range_list distinct = {0};
    struct table seen = {0};
    const debug_range_list *units = units_of(module);
    array_each (unit, units)
        if (!table_find(&seen, (uintptr_t)unit->entry.addr)) {
            table_slot(&seen, (uintptr_t)unit->entry.addr);
            array_push(&distinct, *unit);
        }
    table_free(&seen);
    return distinct;
}

/* A line has a new row for each column. */
static void add_row(source_row_list *rows, struct source_row row)
{
    struct source_row *last = rows->count ? &rows->items[rows->count - 1] : NULL;
    if (last && !row.statement && last->end == row.start && last->file == row.file &&
        last->line == row.line)
        last->end = row.end;
    else
        array_push(rows, row);
}

static void add_rows(const struct module *module, Dwarf_Die *unit, source_row_list *rows)
{
    Dwarf_Lines *lines;
    size_t count;
    if (dwarf_getsrclines(unit, &lines, &count))
        return;
    for (size_t i = 0; i + 1 < count; i++) {
        Dwarf_Line *line = dwarf_onesrcline(lines, i);
        struct source_row row = {0};
        bool is_end = true;
        dwarf_lineendsequence(line, &is_end);
        dwarf_lineaddr(line, &row.start);
        dwarf_lineaddr(dwarf_onesrcline(lines, i + 1), &row.end);
        dwarf_lineno(line, &row.line);
        dwarf_linebeginstatement(line, &row.statement);
        row.start += module->debug->bias;
        row.end += module->debug->bias;
        row.file = full_path(module->debug, unit, dwarf_linesrc(line, NULL, NULL));
        if (!is_end && row.line > 0 && row.file && find_unit(module, row.start))
            add_row(rows, row);
    }
}

void source_rows(const struct module *module, source_row_list *rows)
{
    debug_range_list units = distinct_units(module);
    array_each (unit, &units)
        add_rows(module, &unit->entry, rows);
    array_free(&units);
}

void source_inlined_copies(const struct module *module, source_copy_handler *handler, void *context)
{
    debug_range_list units = distinct_units(module), copies = {0};
    array_each (unit, &units)
        collect(module, &unit->entry, DW_TAG_inlined_subroutine, &copies);
    uint64_t bias = module->debug->bias;
    array_each (copy, &copies) {
        struct source_place function = {entry_name(&copy->entry), .inlined = true};
        read_line(module->debug, &copy->entry, DW_AT_decl_file, DW_AT_decl_line, &function);
        if (function.function)
            handler(context, &function, (struct extent){copy->start + bias, copy->end + bias});
    }
    array_free(&copies);
    array_free(&units);
}
