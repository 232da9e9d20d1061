/* shadow_code.h: writes the code that tests and changes the shadow (forkserver/heap/fast/shadow.h).
 * It goes before `instruction`, and keeps whatever that or later code needs. */
#pragma once
#include "soft/translation.h"

/* The address in a memory operand. */
struct operand shadow_code_address(const ZydisDecodedOperand *operand);

/* Enter the runtime with `gate`, which is given its kind and its place. */
void shadow_code_gate(struct unit *unit, const struct instruction *instruction,
                      struct check_gate gate);

/* Accesses whose addresses differ only by their displacements. Each has its `from`. */
#define GROUP_LIMIT 32
struct access_group {
    struct check_gate gates[GROUP_LIMIT];
    size_t count;
};

/* Enter the runtime with each of those, but only if one meets poison. */
void shadow_code_test(struct unit *unit, const struct instruction *instruction,
                      const struct access_group *group);

/* Give the eight bytes at `offset` from register `base` a poison of the stack, or 0 for none. */
void shadow_code_mark(struct unit *unit, const struct instruction *instruction, int base,
                      int64_t offset, uint8_t poison);
