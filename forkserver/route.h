/* route.h: the way by which inputs reach the target. A route says where the snapshot is taken, and
 * how a plain run gets its input. Its other half (agent/route.h) hands each input to a worker's
 * run, and says when that is over. */
#pragma once
#include <limits.h>

#include "forkserver/common/channel.h"
#include "forkserver/last_words.h"
#include "forkserver/tracees.h"
#include "util/clock.h"

#define START_SECONDS 10

/* Each program that starts has so long to get to the input, besides the timeout of a run. A script
 * may start programs for ever, so all together have three times as long. */
static inline void startup_set_deadline(struct tracees *tracees, uint64_t timeout_ns)
{
    uint64_t each_ns = START_SECONDS * NS_PER_SECOND;
    tracees->deadline = MIN(clock_ns(), tracees->begun_ns + 2 * each_ns) + each_ns + timeout_ns;
}

/* Where the snapshot is taken: at a system call of one of the programs that the command starts. */
struct snapshot_point {
    const struct route *route;
    char image[PATH_MAX];
    size_t occurrence; /* how often that program is started before */
    enum {
        PLACE_INPUT, /* its first use of the input or its first thread, whichever comes first */
        PLACE_FORK,  /* or its first child, if that is earlier */
        PLACE_START, /* its first system call */
    } place;
    bool any_fork; /* the point may be in any fork of that program */
    size_t forks;  /* with PLACE_FORK: how many forks of that process go by before that child */
    bool piped;    /* it reads the input from a pipe, and is to get the file there instead */

    /* What a route does not know of these stays zero. */
    size_t depth;                     /* forks and execs from the command's start to the point */
    struct wrapper_set wrappers;      /* the programs around it, which runs leave out */
    bool is_wrapped;                  /* one of those is still there when it runs */
    struct wrapper_set parsers;       /* wrappers by name that do more here, and are to be traced */
    struct wrapper_set couriers;      /* interpreters that only pass the input on */
    bool spares_image;                /* the program itself is traced only if it is no wrapper */
    char last_words[LAST_WORDS_SIZE]; /* of the run in which the point was found */
};

struct snapshot_search {
    const struct target *target;
    struct bytes sample; /* not empty */
    uint64_t timeout_ns;
    const volatile sig_atomic_t *stop;
};

/* `input`, or a short text if that is empty. */
static inline struct bytes snapshot_sample(struct bytes input)
{
    static const uint8_t text[] = "A sample, so that the target has something to read.\n";
    return input.size ? input : (struct bytes){text, sizeof text - 1};
}

struct route {
    enum route_kind kind;

    /* Start the target as launch_start_capturing() does, so that it gets `input` by itself. */
    int (*launch)(struct launch *launch, const struct target *target, struct bytes input,
                  int errors, struct error *error);

    /* Watch one whole run. Gives -ENODATA if nothing takes the input. */
    int (*find_point)(struct snapshot_point *point, const struct snapshot_search *search,
                      struct error *error);

    /* Whether a program turns to its input with the call that it is about to make. With `piped`,
     * that is its standard input. */
    bool (*takes_input)(const struct launch *launch, bool piped, const struct tracee_stop *stop);

    /* NULL, or tells the agent what it has to know of the start-up. `thread` is at the point. */
    void (*instruct)(const struct launch *launch, pid_t thread, struct orders *orders);

    /* NULL, or puts the `size` bytes at `input` in the form that a run takes. Returns their new
     * size, which is at most `room`. */
    size_t (*adapt)(const struct target *target, uint8_t *input, size_t size, size_t room);
};
