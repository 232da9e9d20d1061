/* checked_code.h: what the memory checks have to know of a module's code. */
#pragma once
#include "props/eh_frame.h"
#include "props/layout.h"
#include "util/table.h"

struct checked_code {
    enum {
        CODE_CHECKED,
        CODE_ALLOCATOR, /* our own */
        CODE_TRUSTED,   /* the loader, or generated code */
    } kind;
    const struct module *module; /* NULL unless it is checked */
    struct Dwarf_CFI_s *tables;  /* or NULL */
    bool has_own_stacks;         /* code without unwind tables is Go's, which moves its stacks */
    bool has_unwinder;
    bool reads_ahead;      /* it may have string functions without names, which read past the end */
    struct table routines; /* address of an entry -> its index in ROUTINES, plus 1 */
    extent_list bodies;    /* of those, ascending */
};

/* For the code in `mapping`. */
struct checked_code *checked_code_open(const struct mapping *mapping);
void checked_code_close(struct checked_code *code);

/* Whether the instruction at the ELF address `address` has its accesses checked. */
bool checked_code_covers(const struct checked_code *code, uint64_t address);
