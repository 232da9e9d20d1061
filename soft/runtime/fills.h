/* fills.h: fills the target's new memory as the plan says, and lists its blocks (fill_protocol.h).
 */
#pragma once
#include "soft/protocol.h"

/* `gate` has the site as its index, the location as `from`, and for a frame the constant or the
 * register's number as `to`. */
void fills_enter(const struct gate *gate, struct registers *registers);
