/* entry.h: the function that --entry names. It runs with every input, though no edge leads there.
 */
#pragma once
#include "props/covered.h"
#include "tools/coverage/subject.h"

#define ENTRY_CAVEAT "With --entry, code that runs only before the call counts as not reached"

/* Note it in `covered`, which has all its edges. Returns whether `subject`, which may be NULL, has
 * the option. */
bool entry_add(struct covered *covered, const struct subject *subject);
