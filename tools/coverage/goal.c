#include "tools/coverage/goal.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "props/source.h"
#include "util/alloc.h"

struct search {
    goal *found;
    const char *name;
    const struct module *module;

    char *file; /* NULL unless the name is FILE:LINE */
    int line;
    bool has_lines, has_file;
    int next_line; /* the first after `line` that has code, or 0 */
};

static void add(struct search *search, struct extent code)
{
    uint32_t module = search->module->index;
    array_push(search->found,
               (struct extent){location_make(module, code.start),
                               location_make(module, MAX(code.end, code.start + 1))});
}

/* Whether a function's name may end before `rest`: before parameters, template arguments, a
 * version, a compiler's suffix such as .cold, or Rust's hash. */
static bool ends_name(const char *rest)
{
    static const char *const suffixes[] = {"", "[(<[@]*", "::h????????????????",
                                           /* GCC and LLVM */
                                           ".cold*", ".part.*", ".isra.*", ".constprop.*",
                                           ".lto_priv.*", ".llvm.*", ".[0-9]*"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (fnmatch(suffixes[i], rest, 0) == 0)
            return true;
    return false;
}

/* Whether `text` is the function `name`, after any return type and scopes. */
static bool spells(const char *text, const char *name)
{
    size_t length = strlen(name);
    int depth = 0;
    for (const char *at = text; *at; at++) {
        bool starts = at == text || (depth <= 0 && strchr(": /", at[-1]));
        if (starts && strncmp(at, name, length) == 0 && ends_name(at + length))
            return true;
        depth += (*at == '(' || *at == '<') - (*at == ')' || *at == '>');
    }
    return false;
}

static void consider(struct search *search, const char *function, struct extent code)
{
    AUTO_FREE char *plain = symbols_demangle(function);
    if (strcmp(function, search->name) == 0 || spells(plain, search->name))
        add(search, code);
}

static void consider_symbol(void *search, const struct symbol *symbol)
{
    consider(search, symbol->name, (struct extent){symbol->start, symbol->start + symbol->size});
}

static void consider_copy(void *search, const struct source_place *function, struct extent code)
{
    consider(search, function->function, code);
}

static void find_function(struct search *search)
{
    symbols_each(search->module, consider_symbol, search);
    size_t count;
    const struct symbol *separate = symbols_list_separate(search->module, &count);
    for (size_t i = 0; i < count; i++)
        consider_symbol(search, &separate[i]);
    source_inlined_copies(search->module, consider_copy, search);
}

static bool ends_path(const char *path, const char *end)
{
    size_t length = strlen(path), end_length = strlen(end);
    if (end_length > length)
        return false;
    const char *tail = path + length - end_length;
    return strcmp(tail, end) == 0 && (tail == path || tail[-1] == '/');
}

static void find_line(struct search *search)
{
    AUTO_FREE char *resolved = realpath(search->file, NULL);
    source_row_list rows = {0};
    source_rows(search->module, &rows);
    search->has_lines |= rows.count > 0;
    array_each (row, &rows) {
        if (!row->statement ||
            (!ends_path(row->file, search->file) && strcmp(row->file, resolved ?: "") != 0))
            continue;
        search->has_file = true;
        if (row->line == search->line)
            add(search, source_row_code(row));
        if (row->line > search->line && (!search->next_line || row->line < search->next_line))
            search->next_line = row->line;
    }
    array_free(&rows);
}

/* Returns whether the name has the form of an address. */
static bool find_address(struct search *search)
{
    const char *plus = strrchr(search->name, '+');
    const char *digits = plus ? plus + 1 : search->name;
    char *end;
    uint64_t address = strtoull(digits, &end, 16);
    if (strncmp(digits, "0x", 2) != 0 || *end)
        return false;
    AUTO_FREE char *module = alloc_copy(search->name, (size_t)((plus ?: digits) - search->name));
    if ((plus ? strcmp(module, search->module->name) == 0 : module_is_program(search->module)) &&
        module_is_code(search->module, address))
        add(search, (struct extent){address});
    return true;
}

static void split_line(struct search *search)
{
    const char *colon = strrchr(search->name, ':');
    if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")])
        return;
    search->file = alloc_copy(search->name, (size_t)(colon - search->name));
    search->line = (int)MIN(strtoull(colon + 1, NULL, 10), INT_MAX);
}

static int explain(const struct search *search, struct error *error)
{
    if (!search->file)
        return error_set(error, -ENOENT,
                         "the covered modules have no function or code named %s; `slime-pt "
                         "coverage --all` lists what they have",
                         search->name);
    if (!search->has_lines)
        return error_set(error, -ENOENT,
                         "the covered modules have no line tables: build with -g or install their "
                         "debug files, or name a function or MODULE+0xADDRESS");
    if (!search->has_file)
        return error_set(error, -ENOENT,
                         "the covered modules have no code from %s; `slime-pt coverage --all` "
                         "shows their files",
                         search->file);
    if (!search->next_line)
        return error_set(error, -ENOENT, "there is no code at or after %s", search->name);
    return error_set(error, -ENOENT, "there is no code at %s; the next is at line %d", search->name,
                     search->next_line);
}

int goal_find(goal *found, const struct covered *covered, const char *name, struct error *error)
{
    struct search search = {found, name};
    split_line(&search);
    for (uint32_t i = 0; (search.module = program_module(covered->reach->program, i)); i++) {
        if (!table_find(&covered->modules, i))
            continue;
        if (search.file)
            find_line(&search);
        else if (!find_address(&search))
            find_function(&search);
    }
    int code = found->count ? 0 : explain(&search, error);
    free(search.file);
    return code;
}

bool goal_is_reached(const goal *wanted, const struct executed *executed)
{
    array_each (code, wanted)
        if (executed_bytes(executed, code->start, code->end - code->start))
            return true;
    return false;
}
