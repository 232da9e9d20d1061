/* compare.h: finds the instructions that compare values, and has their operands logged. */
#pragma once
#include "soft/translation.h"

/* If `instruction` is one, emit the code that logs it. The instruction itself follows. */
void compare_emit(struct unit *unit, const struct instruction *instruction);
