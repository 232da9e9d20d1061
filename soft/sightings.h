/* sightings.h: turns what the runtime's memory checks have seen into suspects, and tells them where
 * the globals are. */
#pragma once
#include "soft/translation.h"

/* List the globals of all modules with code that the translator knows of. */
void sightings_list_globals(struct translator *translator);

/* `seen` comes from the target. Returns false if it makes no sense. */
bool sightings_explain(const struct regions *regions, const struct sighting *seen,
                       struct suspect *suspect);
