/* frame_poison.h: keeps poison on the slots of live stack frames that are never the program's data:
 * return addresses, saved registers and canaries. */
#pragma once
#include "soft/translation.h"

/* Emit what goes before `instruction`. Code that is not `covered` by the checks only takes poison
 * away. */
void frame_poison_emit(struct unit *unit, const struct instruction *instruction, bool covered);

/* Poison the frames that the snapshot's threads are in. */
void frame_poison_snapshot(struct translator *translator);
