#include "tools/text/edge_list.h"

#include <stdlib.h>
#include <string.h>

#include "props/module.h"
#include "pt/image.h"
#include "util/alloc.h"
#include "util/text.h"

struct line {
    struct end {
        const char *module;
        uint64_t address;
    } ends[2];
    uint32_t count;
};

static int compare_lines(const void *left, const void *right)
{
    const struct end *a = ((const struct line *)left)->ends,
                     *b = ((const struct line *)right)->ends;
    for (size_t i = 0; i < 2; i++) {
        int order = a[i].module == b[i].module ? 0 : strcmp(a[i].module, b[i].module);
        if (order || a[i].address != b[i].address)
            return order ? order : a[i].address < b[i].address ? -1 : 1;
    }
    return 0;
}

static struct end end_at(char **names, location place)
{
    if (location_module(place) == IMAGE_RAW_MODULE)
        return (struct end){"", image_canonical(place)};
    return (struct end){names[location_module(place)], location_address(place)};
}

void edge_list_print(FILE *out, const struct program *program, struct hits hits)
{
    uint32_t modules = program_module_count(program);
    AUTO_FREE char **names = alloc_zeroed(modules, sizeof *names);
    for (uint32_t i = 0; i < modules; i++)
        names[i] = text_printable(program_module(program, i)->name);

    AUTO_FREE struct line *lines = alloc_zeroed(hits.count, sizeof *lines);
    for (size_t i = 0; i < hits.count; i++) {
        struct edge edge = program_edge(program, hits.items[i].id);
        lines[i] = (struct line){{end_at(names, edge.branch), end_at(names, edge.destination)},
                                 hits.items[i].count};
    }
    qsort(lines, hits.count, sizeof *lines, compare_lines);

    for (const struct line *line = lines; line < lines + hits.count; line++) {
        for (const struct end *end = line->ends; end < line->ends + 2; end++)
            fprintf(out, "%s%s0x%lx ", end->module, *end->module ? "+" : "", end->address);
        fprintf(out, "%u\n", line->count);
    }
    for (uint32_t i = 0; i < modules; i++)
        free(names[i]);
}
