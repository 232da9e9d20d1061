/* debug_index.h: what a module remembers of its debugging information. debug_file.c and source.c
 * fill it on first use. */
#pragma once
#include <elfutils/libdwfl.h>

#include "util/array.h"
#include "util/table.h"

/* One stretch of the code that an entry describes, in the addresses of the information. */
struct debug_range {
    uint64_t start, end;
    Dwarf_Die entry;
};
typedef ARRAY(struct debug_range) debug_range_list;

struct debug_index {
    Dwfl *session;
    Dwfl_Module *module; /* NULL if libdw cannot read the file */

    bool has_units;
    Dwarf_Addr bias;        /* the module's addresses minus those of the information */
    debug_range_list units; /* ascending */
    ARRAY(debug_range_list) functions;
    struct table function_numbers; /* by a unit's entry: an index into `functions`, plus one */
    ARRAY(char *) paths;
    struct table path_numbers; /* by libdw's pointer to a file's name: the same for `paths` */
};

static inline void debug_index_free(struct debug_index *index)
{
    array_each (list, &index->functions)
        array_free(list);
    array_each (path, &index->paths)
        free(*path);
    array_free(&index->functions);
    array_free(&index->paths);
    array_free(&index->units);
    table_free(&index->function_numbers);
    table_free(&index->path_numbers);
    dwfl_end(index->session);
}
