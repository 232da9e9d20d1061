/* code.h: what is known of one module's code as a whole: its functions, and what calls lead to.
 * Everything is worked out on first use. */
#pragma once
#include "props/functions.h"
#include "props/instruction.h"
#include "util/table.h"

struct code {
    const struct module *module;
    struct functions *functions;
    struct Dwarf_CFI_s *unwind_tables; /* for eh_frame_at() */
    struct table stubs;                /* by a call's target: the slot it jumps through, or 0 */
    struct table returns;              /* by a function's address: whether it may return */
};

/* Borrows the module. */
struct code *code_create(const struct module *module);
void code_destroy(struct code *code);

/* Decode the instruction at `address`. False if the file holds no valid one there. */
bool code_decode(const struct code *code, uint64_t address, struct instruction *instruction);

/* Append the module's functions, ascending and without the PLT. */
void code_list_functions(struct code *code, extent_list *list);

/* Where a call or jump leads, seen through PLT stubs and GOT slots. */
struct callee {
    const char *name; /* NULL unless it goes through a slot */
    uint64_t address; /* in this module, or 0 */
};
struct callee code_callee(struct code *code, const struct flow *flow);

/* Whether a call may come back. In doubt, it may. */
bool code_call_returns(struct code *code, const struct flow *flow);

/* Whether a direct jump out of `function` starts another, and is not a jump to a part of this one
 * that the compiler moved away. */
bool code_is_tail_call(struct code *code, struct extent function, const struct flow *flow);
