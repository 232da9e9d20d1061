/* source.h: where the PT tracer's packets come from: the kernel, or the emulator. */
#pragma once
#include <sched.h>
#include <sys/types.h>

#include "pt/recording.h"
#include "pt/ring.h"
#include "util/error.h"

#define SOURCE_ANY_CPU (-1)

/* An implementation embeds this struct as its first member. */
struct source {
    const char *name; /* of the tracer */
    unsigned filter_limit;
    int cpu;                    /* the one that is traced, and on which the rings must be read */
    struct recording recording; /* the filter is the one in force */
    struct ring ring;

    /* Drop any earlier event, and trace the children that `pid` forks from now on. The AUX ring
     * gets `aux_size` bytes, a power of two, or as many as the limits allow. A filter that cannot
     * be set is left out. */
    int (*start)(struct source *source, pid_t pid, const struct filter *filter, size_t aux_size,
                 struct error *error);
    /* Have new workers traced again after a truncation, when the rings have been emptied. */
    void (*resume)(struct source *source);
    void (*destroy)(struct source *source);
};

/* Whether the caller has been moved to another CPU since the last start. */
static inline bool source_is_left_behind(const struct source *source)
{
    return source->cpu != SOURCE_ANY_CPU && source->cpu != sched_getcpu();
}
