/* stretch.h: straight code, from any place up to the next branch, call or return. */
#pragma once
#include "props/reach.h"

struct traced_code {
    struct reach *reach;
    struct table modules; /* those with an edge; nothing is known of what happens in the others */
};

struct stretch {
    location start;
    location last, end; /* of its last instruction, and after that */
    enum flow_kind ending;
    bool by_edge;       /* where it goes is known only from edges */
    location target;    /* of any other jump or call, if that is code that can be traced; or 0 */
    const char *import; /* the name by which the loader finds that target, or NULL */
    bool comes_back;    /* with an `import` or no `target`: whether it may return */
};

/* The stretch at `start`, in a module of the program. Invalid code ends it like a trap. */
struct stretch stretch_read(const struct traced_code *traced, location start);

typedef ARRAY(location) location_list;

/* Append the functions that the stretch hands to the C library to be called, as it does with a
 * comparison for qsort(). Such calls are no edges. */
void stretch_callbacks(const struct traced_code *traced, const struct stretch *stretch,
                       location_list *list);

/* Append the places at which the kernel, the loader and libFuzzer enter a module. */
void stretch_module_entries(const struct module *module, location_list *list);
