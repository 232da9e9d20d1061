/* shadow_code.h: writes the code that tests and changes the shadow (forkserver/heap/fast/shadow.h).
 * It goes before `instruction`, and keeps whatever that or later code needs. */
#pragma once
#include "soft/translation.h"

/* The address in a memory operand. */
struct operand shadow_code_address(const ZydisDecodedOperand *operand);

/* Enter the runtime with `gate`, which is given its kind and its place. */
void shadow_code_gate(struct unit *unit, const struct instruction *instruction,
                      struct check_gate gate);
/* The same, but only if the access that `gate` describes meets poison. */
void shadow_code_test(struct unit *unit, const struct instruction *instruction,
                      struct check_gate gate);

/* Give the eight bytes at `offset` from register `base` a poison of the stack, or 0 for none. */
void shadow_code_mark(struct unit *unit, const struct instruction *instruction, int base,
                      int64_t offset, uint8_t poison);
