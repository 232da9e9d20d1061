/* classify.h: says what an input is, running it again where one run does not tell. It saves
 * nothing. */
#pragma once
#include "fuzz/run/novelty.h"
#include "fuzz/run/timeouts.h"
#include "fuzz/store/time_account.h"
#include "util/table.h"

enum input_class {
    CLASS_KNOWN,
    CLASS_NEW, /* it belongs in the queue */
    CLASS_CRASH,
    CLASS_SLOW, /* cut short before the timeout for a hang */
    CLASS_HANG,
    CLASS_LIMIT,
};

struct judgement {
    enum input_class class;
    struct assessment assessment; /* of the run that decided; has hits for NEW, HANG and LIMIT */
};

/* Set the fields above the gap, which are borrowed, and leave the rest zero. */
struct classifier {
    struct executor *executor;
    struct novelty *novelty;
    const struct timeouts *timeouts;
    struct time_account *account;
    enum outcome wanted; /* of the inputs in the queue */

    struct table dismissed; /* checksums of runs that looked new, but then ended otherwise */
};

void classifier_free(struct classifier *classifier);

/* Judge an input whose run gave `first`. With `keep`, one that ends as wanted is new whatever it
 * covers. */
int classify(struct classifier *classifier, struct bytes input, const struct run_result *first,
             bool keep, struct judgement *judgement, struct error *error);

/* The same for a run that ended as wanted, which is repeated even if it looks known. */
int classify_closely(struct classifier *classifier, struct bytes input,
                     const struct run_result *first, enum scrutiny scrutiny,
                     struct judgement *judgement, struct error *error);
