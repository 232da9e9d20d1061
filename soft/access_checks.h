/* access_checks.h: finds the loads, stores and library calls that the memory checks look at. */
#pragma once
#include "soft/translation.h"

/* Emit the checks of `instruction`. The instruction itself follows. */
void access_checks_emit(struct unit *unit, const struct instruction *instruction);
