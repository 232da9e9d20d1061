/* eh_frame.h: what a module's unwind tables, which survive stripping, say about its code. */
#pragma once
#include "props/module.h"

/* The addresses from `start` up to, not including, `end`. */
struct extent {
    uint64_t start, end;
};

typedef ARRAY(struct extent) extent_list;

static inline bool extent_holds(struct extent extent, uint64_t address)
{
    return address >= extent.start && address < extent.end;
}

/* Append the code that each entry describes, in the file's order and unchecked. */
void eh_frame_list(const struct module *module, extent_list *extents);

enum stack_frame {
    STACK_FRAME_UNKNOWN,
    STACK_FRAME_EMPTY, /* only the return address, as on entry to a function */
    STACK_FRAME_RSP,
    STACK_FRAME_RBP,
};

/* How the frame is kept just before the instruction at `address`. `tables` is libdw's handle, or
 * NULL. */
struct Dwarf_CFI_s;
enum stack_frame eh_frame_at(struct Dwarf_CFI_s *tables, uint64_t address);

/* Where a frame keeps what its caller needs. Its top is the address above the return address. */
struct frame_rules {
    int base; /* the top is this register, GPR_RSP or GPR_RBP, plus `offset` */
    int64_t offset;
    int64_t saved[16]; /* by GPR_ number: the offset from the top, or 0 */
    bool returns;      /* it has a return address, as the outermost has not */
};

/* Those just before the instruction at `address`. False if they are unknown, or of another form. */
bool eh_frame_rules(struct Dwarf_CFI_s *tables, uint64_t address, struct frame_rules *rules);
