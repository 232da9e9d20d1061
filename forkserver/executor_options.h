/* executor_options.h: what an executor is to run, and how. */
#pragma once
#include <signal.h>

#include "forkserver/common/chance.h"
#include "forkserver/target.h"
#include "forkserver/tracer.h"

enum reset_mode {
    RESET_AUTO, /* in place wherever the agent can undo what the run did */
    RESET_FORK, /* a new worker for each input */
};

/* The executor borrows what these point to. */
struct executor_options {
    const struct target *target;
    struct program *program;
    struct tracer *tracer; /* NULL runs native code and finds no edges */
    enum reset_mode reset;
    struct bytes sample; /* an input on which to look for the snapshot point; may be empty */
    uint64_t timeout_ns; /* for one run */
    const volatile sig_atomic_t *stop; /* NULL, or a flag that ends any wait with -EINTR */
    uint64_t chance;                   /* for the first runs */
};
