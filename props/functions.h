/* functions.h: divides a module's code into functions, with or without symbols.
 *
 * Unwind tables and symbols give most. The gaps between those are disassembled and divided when an
 * address in one is first asked for. A part that the compiler moved away from its function, such as
 * GCC's NAME.cold, is a function of its own. */
#pragma once
#include "props/eh_frame.h"

struct functions;

/* Borrows the module. */
struct functions *functions_create(const struct module *module);
void functions_destroy(struct functions *functions);

/* The function that holds `address`, or an empty extent. The file holds all of its bytes. */
struct extent functions_find(struct functions *functions, uint64_t address);

/* Append all functions, ascending. */
void functions_list(struct functions *functions, extent_list *list);

/* Whether `address` lies in the module's data, read-only or not. */
bool functions_is_data(const struct functions *functions, uint64_t address);
