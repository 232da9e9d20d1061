/* unit.h: translates the code that one request leads to.
 *
 * A unit follows the path that the waiting thread is about to take, through jumps and past calls,
 * up to the first conditional branch whose direction is not known yet. So the first path through
 * any code lies in a straight line, and code that never runs takes no room and no edge ids. */
#pragma once
#include "soft/translation.h"

/* Translate the destination of `link`, connect the link and return where the thread goes on. If
 * the thread is `alone`, code that it has passed may be written over. */
uint64_t unit_resolve(struct unit *unit, const struct link *link, bool alone);

/* The chain entry by which `site` reaches `address`, made now if there is none. */
uint64_t unit_enter(struct unit *unit, uint32_t site, uint64_t address);
