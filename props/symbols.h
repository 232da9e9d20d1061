/* symbols.h: the names in a module: its functions, and what its GOT slots refer to. Each index is
 * built on first use. Names are the file's own bytes, so they may hold anything. */
#pragma once
#include "props/module.h"
#include "props/symbol_index.h"

/* All of them, ascending, with one name for each address. */
const struct symbol *symbols_list(const struct module *module, size_t *count);

/* Call `visit` for every name that the module gives to a function, in no order. */
typedef void symbol_visitor(void *context, const struct symbol *symbol);
void symbols_each(const struct module *module, symbol_visitor *visit, void *context);

/* The same for every variable or constant whose size it gives. */
void symbols_each_object(const struct module *module, symbol_visitor *visit, void *context);

/* The one that starts at or holds `address`, or NULL. */
const struct symbol *symbols_find(const struct module *module, uint64_t address);

/* The address of the function that the module offers to others under `name`, or 0. */
uint64_t symbols_export(const struct module *module, const char *name);

/* A list and a name from the module's debug file (debug_file.h), so only for what people read. The
 * name is the module's own if it has one, and NULL if neither has. */
const struct symbol *symbols_list_separate(const struct module *module, size_t *count);
const char *symbols_name(const struct module *module, uint64_t address);

/* `name` as the source spells it. The caller frees it. */
char *symbols_demangle(const char *name);

/* A slot that the loader fills with the address of a symbol. */
struct got_slot {
    const char *name; /* "" for an IRELATIVE slot */
    uint64_t local;   /* where this module defines the symbol, or 0 */
    bool function;    /* known to be one */
};

/* Whether `address` has a JUMP_SLOT, GLOB_DAT or IRELATIVE relocation; if so, fills `slot`. */
bool symbols_got_slot(const struct module *module, uint64_t address, struct got_slot *slot);

/* Whether any slot is for another module's symbol of that name. */
bool symbols_imports(const struct module *module, const char *name);

/* Whether `jmp *slot(%rip)` is a PLT jump: `slot` has a JUMP_SLOT, GLOB_DAT or IRELATIVE
 * relocation. */
bool symbols_is_plt_slot(const struct module *module, uint64_t slot);
