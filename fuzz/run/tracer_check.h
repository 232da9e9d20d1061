/* tracer_check.h: whether a PT tracer gives the edges that the software tracer gives. */
#pragma once
#include "forkserver/executor.h"

struct agreement {
    size_t edges;     /* that the sample takes under the software tracer */
    size_t found;     /* and under the other */
    size_t varying;   /* whose counts differ between runs under the software tracer */
    size_t differing; /* whose counts are steady there, and which the other got wrong in some run */
};

/* Run `options->sample` in `executor`, whose tracer is or holds `pt`, until a small ring has
 * wrapped; and in new executors under the software tracer. Gives -EPROTO, with the difference in
 * words, if they disagree by more than the target does with itself. */
int tracer_check(struct executor *executor, struct tracer *pt,
                 const struct executor_options *options, struct agreement *agreement,
                 struct error *error);
