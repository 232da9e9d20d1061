/* symbol_index.h: what a module remembers of its symbols. symbols.c fills it on first use. */
#pragma once
#include "util/array.h"
#include "util/table.h"

/* A function that the symbol table or the dynamic symbol table names. */
struct symbol {
    uint64_t start;
    uint64_t size; /* 0 if unknown */
    const char *name;
};
typedef ARRAY(struct symbol) symbol_list;

struct symbols {
    symbol_list functions;
    symbol_list separate; /* those of its debug file */
    struct table slots;   /* by address: the index of a dynamic symbol, 0 for IRELATIVE */
    uint64_t dynamic_symbols, dynamic_names; /* addresses, set along with either index */
    bool has_functions, has_separate, has_slots;
};

static inline void symbol_index_free(struct symbols *symbols)
{
    array_free(&symbols->functions);
    array_free(&symbols->separate);
    table_free(&symbols->slots);
}
