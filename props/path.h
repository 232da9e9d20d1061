/* path.h: follows what the registers hold along one path through the code, to see whether an
 * indirect jump goes through a table. */
#pragma once
#include "props/instruction.h"

#define JUMP_TABLE_LIMIT 4096 /* entries */

struct jump_table {
    uint64_t address;
    uint64_t base;  /* added to each entry */
    uint64_t load;  /* the instruction that reads an entry */
    uint64_t check; /* the branch that bounds the index, or 0 */
    uint32_t count; /* of entries, or 0 if nothing bounds the index */
    uint8_t width;  /* of an entry, in bytes */
};

/* Where entry `index` leads, or 0 if the file does not hold it. */
uint64_t jump_table_entry(const struct jump_table *table, const struct module *module,
                          size_t index);

/* Private to path.c. A zeroed path knows nothing; a copy goes its own way. */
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

/* If the indirect jump at the end of `path` goes through a table, describe it. */
bool path_table(struct path *path, const struct instruction *jump, const struct module *module,
                struct jump_table *table);
