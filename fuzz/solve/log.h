/* log.h: keeps the comparisons of a run, and finds the same ones in another run. */
#pragma once
#include "props/comparison.h"
#include "util/array.h"
#include "util/table.h"

typedef ARRAY(struct comparison) comparison_array;

/* Make `copy` hold the same comparisons as `log`. */
void log_copy(comparison_array *copy, struct comparisons log);

/* That pass of a site, or NULL. */
const struct comparison *log_find(struct comparisons log, uint64_t site, uint16_t hit);

/* An index for log_counterpart, valid as long as `log` stays as it is. The caller frees it. */
struct table log_index(const comparison_array *log);

/* The indexed log's record of the same pass of the same site as `record`, or NULL. Places in two
 * logs cannot be matched instead: what is logged depends on the data as well as the path. */
const struct comparison *log_counterpart(const struct table *index,
                                         const struct comparison *record);
