/* jump_table.h: finds the targets of a switch, by following what the registers hold along one path
 * from the function's entry to the indirect jump. A table's address is the same on every path, so
 * one is enough, however far the compiler has hoisted it. */
#pragma once
#include "props/code.h"

struct jump_table {
    uint64_t address;
    uint64_t base;  /* added to each entry */
    uint64_t load;  /* the instruction that reads an entry */
    uint64_t check; /* the branch that bounds the index, or 0 */
    uint32_t count; /* of entries, or 0 if nothing bounds the index */
    uint8_t width;  /* of an entry, in bytes */
};

/* Private to jump_table.c. A zeroed path knows nothing; a copy goes its own way. */
struct path {
    struct path_value {
        enum {
            PATH_UNKNOWN,
            PATH_CONSTANT,
            PATH_ENTRY
        } kind;          /* an entry of `table` */
        uint64_t number; /* the constant, or a name that copies of an unknown value share */
    } gprs[GPR_COUNT];
    struct {
        uint64_t place, name;
    } stored; /* the last store of an unknown value */
    struct path_bound {
        uint64_t name, limit, check;
    } compared, bound; /* what the flags hold, and the last `name < limit` known to be true */
    struct jump_table table;
};

/* Take in the effect of an instruction. */
void path_step(struct path *path, const struct instruction *instruction,
               const struct module *module);

/* Take in which way a conditional branch went. */
void path_branch(struct path *path, const struct instruction *branch, bool taken);

typedef ARRAY(uint64_t) address_list;

/* If the indirect jump at the end of `path` goes through a table, describe it and append its
 * distinct targets, ascending. */
bool jump_table_read(struct jump_table *table, address_list *targets, struct path *path,
                     const struct instruction *jump, struct code *code, struct extent function);
