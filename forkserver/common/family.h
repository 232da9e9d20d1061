/* family.h: the processes of one run, as they tell each other of themselves. Freestanding. */
#pragma once
#include "util/base.h"

#define MEMBER_LIMIT 2048

enum member_state {
    MEMBER_NONE,
    MEMBER_RUNS,
    MEMBER_POLLS,  /* all its threads wait, and it looks at them whenever the family stirs */
    MEMBER_BLOCKS, /* it is in a call that may block in the kernel, or on its way out */
};

/* What a process whose threads all wait is still waiting for. */
struct outlook {
    uint64_t deadline; /* the first, of its threads and its timers */
    bool goes_on;      /* some of that is more than a periodic timer */
    bool deadlocked;
    bool uses_descriptors;
};

struct member {
    uint32_t state; /* an enum member_state */
    int pid;
    int death_signal; /* that it gets when the first process, its parent, exits; or 0 */
    uint32_t seen; /* while it polls: the family's `stirs` for which it has found nothing to do */
    struct outlook outlook;

    /* What it hands to the program that it starts. */
    struct handover {
        int program, interpreter; /* descriptors; the second is -1 if there is none */
        bool is_child;
        uint64_t mask, ignored; /* signals */
        char name[256];         /* by which the program was asked for */
    } handover;
};

struct family {
    uint32_t count;     /* of the members that have been used; the first is the worker */
    uint32_t stirs;     /* raised when anything has happened that could end a wait */
    uint32_t news;      /* a futex, raised with that and when a member has looked */
    uint32_t pollers;   /* that sleep on it */
    uint32_t strangers; /* programs that have been started without the agent */
    int threads;        /* that have been started */
    bool first_has_exited;
    int first_status;
    uint64_t reported_program; /* whose mappings the tracer has last been told of */
    int shown_pid, parent;     /* see struct agent */
    struct member members[MEMBER_LIMIT];
};
