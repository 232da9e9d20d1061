#include "props/functions.h"

#include <gelf.h>

#include "props/gap.h"
#include "props/symbols.h"
#include "util/alloc.h"
#include "util/table.h"

/* The lists are ascending, and without overlap. */
struct functions {
    const struct module *module;
    extent_list code;       /* the executable sections; without section headers, the segments */
    extent_list known;      /* from unwind tables and symbols */
    struct extent not_data; /* the part of `code` that is not thought to be data */
    ARRAY(extent_list) gaps;
    struct table gap_numbers; /* by start: an index into `gaps`, plus one */
};

static size_t rank_of(const extent_list *list, uint64_t address)
{
    return array_rank(list->items, list->count, sizeof *list->items, address);
}

static struct extent find_in(const extent_list *list, uint64_t address)
{
    size_t rank = rank_of(list, address);
    return rank && address < list->items[rank - 1].end ? list->items[rank - 1] : (struct extent){0};
}

/* Keep what is executable and in the file. Of two extents that overlap, the earlier wins. */
static void tidy(const struct module *module, extent_list *list)
{
    array_sort(list->items, list->count, sizeof *list->items);
    size_t kept = 0;
    array_each (next, list) {
        uint64_t size = MIN(next->end - next->start, module_bytes(module, next->start).size);
        struct extent extent = {next->start, next->start + MIN(size, INT32_MAX)};
        struct extent *last = kept ? &list->items[kept - 1] : NULL;
        if (!size || !module_is_code(module, extent.start))
            continue;
        if (last && last->start == extent.start)
            last->end = MAX(last->end, extent.end);
        else if (!last || last->end <= extent.start)
            list->items[kept++] = extent;
    }
    list->count = kept;
}

static void find_known(struct functions *functions)
{
    eh_frame_list(functions->module, &functions->known);
    size_t count;
    const struct symbol *symbols = symbols_list(functions->module, &count);
    for (size_t i = 0; i < count; i++)
        array_push(&functions->known,
                   (struct extent){symbols[i].start, symbols[i].start + symbols[i].size});
    tidy(functions->module, &functions->known);
}

static void find_code(struct functions *functions)
{
    const struct module *module = functions->module;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(module->elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR)
            array_push(&functions->code,
                       (struct extent){header.sh_addr, header.sh_addr + header.sh_size});
    tidy(module, &functions->code);
    functions->not_data = (struct extent){0, UINT64_MAX};
    if (functions->code.count)
        return;

    array_each (segment, &module->segments)
        array_push(&functions->code, (struct extent){segment->start, segment->end});
    tidy(module, &functions->code);
    /* Some linkers put the read-only data into the executable segment, around the code. */
    const extent_list *known = &functions->known;
    if (known->count && module->eh_frame_header && module_is_code(module, module->eh_frame_header))
        functions->not_data =
            (struct extent){known->items[0].start, known->items[known->count - 1].end};
}

struct functions *functions_create(const struct module *module)
{
    struct functions *functions = alloc_zeroed(1, sizeof *functions);
    functions->module = module;
    find_known(functions);
    find_code(functions);
    return functions;
}

void functions_destroy(struct functions *functions)
{
    array_each (gap, &functions->gaps)
        array_free(gap);
    array_free(&functions->gaps);
    array_free(&functions->code);
    array_free(&functions->known);
    table_free(&functions->gap_numbers);
    free(functions);
}

bool functions_is_data(const struct functions *functions, uint64_t address)
{
    return module_segment(functions->module, address) &&
           !(extent_holds(functions->not_data, address) && find_in(&functions->code, address).end);
}

/* The part of `code` around `address` that no known function holds. */
static struct extent gap_around(const extent_list *known, struct extent code, uint64_t address)
{
    size_t rank = rank_of(known, address);
    return (struct extent){rank ? MAX(code.start, known->items[rank - 1].end) : code.start,
                           rank < known->count ? MIN(code.end, known->items[rank].start)
                                               : code.end};
}

struct extent functions_find(struct functions *functions, uint64_t address)
{
    struct extent known = find_in(&functions->known, address);
    struct extent code = find_in(&functions->code, address);
    if (known.end || !code.end)
        return known;
    struct extent gap = gap_around(&functions->known, code, address);
    uint64_t *number = table_slot(&functions->gap_numbers, gap.start);
    if (!*number) {
        array_push(&functions->gaps, gap_divide(functions->module, gap));
        *number = functions->gaps.count;
    }
    return find_in(&functions->gaps.items[*number - 1], address);
}

void functions_list(struct functions *functions, extent_list *list)
{
    array_each (code, &functions->code) {
        uint64_t end = MIN(code->end, functions->not_data.end);
        for (uint64_t at = MAX(code->start, functions->not_data.start); at < end;) {
            struct extent part = find_in(&functions->known, at);
            if (part.end && part.start == at)
                array_push(list, part);
            if (!part.end) {
                part = gap_around(&functions->known, *code, at);
                extent_list found = gap_divide(functions->module, part);
                array_each (function, &found)
                    array_push(list, *function);
                array_free(&found);
            }
            at = part.end;
        }
    }
}
