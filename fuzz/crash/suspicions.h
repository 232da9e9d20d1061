/* suspicions.h: remembers what has come of earlier suspects, and so how soon an input with new ones
 * is worth plain runs. A suspect that those do not bear out clears its own input, and no other. */
#pragma once
#include "soft/suspect.h"
#include "util/table.h"

enum urgency {
    URGENCY_NONE,   /* it has no suspects but those of known bugs */
    URGENCY_LOW,    /* just such suspects have been handed on before */
    URGENCY_MEDIUM, /* the same code has been, but with an access of another size or reach */
    URGENCY_HIGH,
};

/* All zero at first. */
struct suspicions {
    struct table keys, variants;
    struct table clearings; /* by the accessing code, whatever has called it */
};

/* Judge one run's suspects, and count them as handed on. */
enum urgency suspicions_weigh(struct suspicions *suspicions, struct suspects suspects);

/* `suspect` has been shown to be a bug that is stored. */
void suspicions_settle(struct suspicions *suspicions, const struct suspect *suspect);

/* The plain binary has borne out none of `suspects`. */
void suspicions_clear(struct suspicions *suspicions, struct suspects suspects);
/* Whether some are not settled, and all of those come from code whose suspects have often been
 * cleared. That may be a collector, which has new callers all the time. */
bool suspicions_are_worn(const struct suspicions *suspicions, struct suspects suspects);

void suspicions_free(struct suspicions *suspicions);
