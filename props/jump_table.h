/* jump_table.h: finds the targets of a switch, by following what the registers hold along one path
 * from the function's entry to the indirect jump. A table's address is the same on every path, so
 * one is enough, however far the compiler has hoisted it. */
#pragma once
#include "props/code.h"
#include "props/path.h"

typedef ARRAY(uint64_t) address_list;

/* If the indirect jump at the end of `path` goes through a table, describe it and append its
 * distinct targets, ascending. */
bool jump_table_read(struct jump_table *table, address_list *targets, struct path *path,
                     const struct instruction *jump, struct code *code, struct extent function);
