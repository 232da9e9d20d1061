/* fills.h: makes translated code tell the runtime of new memory (fill_protocol.h). The target keeps
 * its own allocator, whose functions are known by their names. */
#pragma once
#include "soft/translation.h"

/* Emit what goes before `instruction`, if anything. */
void fills_emit(struct unit *unit, const struct instruction *instruction);
