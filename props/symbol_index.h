/* symbol_index.h: what a module remembers of its symbols. symbols.c fills it on first use. */
#pragma once
#include "util/array.h"
#include "util/table.h"

/* A function that the symbol table or the dynamic symbol table names. */
struct symbol {
    uint64_t start;
    uint64_t size; /* 0 if unknown */
    const char *name;
    bool is_resolver; /* an IFUNC: it returns the address of the real function */
};
typedef ARRAY(struct symbol) symbol_list;

struct symbols {
    symbol_list functions;
    struct table exports; /* by a hash of the name: the address */
    symbol_list separate; /* those of its debug file */
    symbol_list runtimes; /* runtime_code.c's stretches of code */
    struct table slots;   /* by address: the index of a dynamic symbol, 0 for IRELATIVE */
    uint64_t dynamic_symbols, dynamic_names; /* addresses, set along with any index */
    bool has_functions, has_exports, has_separate, has_runtimes, has_slots;
};

static inline void symbol_index_free(struct symbols *symbols)
{
    array_free(&symbols->functions);
    array_free(&symbols->separate);
    array_free(&symbols->runtimes);
    table_free(&symbols->exports);
    table_free(&symbols->slots);
}
