/* turn.h: the target's threads. They take turns on their process's one kernel thread, and each is
 * only what this struct holds while another has the turn. */
#pragma once
#include <signal.h>

#include "forkserver/agent/base/vectors.h"
#include "forkserver/common/channel.h"
#include "forkserver/common/wait.h"

#define NEVER UINT64_MAX /* in place of a deadline */

enum awaited {
    AWAITS_NOTHING,
    AWAITS_SIGNAL, /* or just the time */
    AWAITS_FUTEX,
    AWAITS_CHILD,
    /* The rest may depend on the world outside the run. */
    AWAITS_INPUT,  /* on the descriptor that it names */
    AWAITS_OUTPUT, /* room there */
    AWAITS_SET,    /* any of several descriptors */
    AWAITS_UNSEEN, /* what cannot be asked about, such as a file lock */
};

/* A call that cannot go on yet. It is made again whenever it may. */
struct waiting {
    bool active;
    bool has_time;
    bool woken; /* by a futex call */
    enum awaited awaited;
    uint64_t deadline; /* by chance_now() */
    uint64_t mask;     /* the signals that do not end it */
    size_t done;       /* bytes so far, of a transfer that is made in parts */
    struct call call;
    struct wait time; /* if the call is given one */
};

/* The fault, or abort(), whose handler a thread may still be in. */
struct handled_fault {
    int signal;     /* 0 if there is none */
    uint64_t frame; /* the address of its signal frame */
    stack_t stack;  /* the alternate stack, if the frame is on that */
    uint64_t mask;  /* of signals, before the handler */
    struct registers registers;
    struct fault_site site;
};

struct turn {
    bool alive;
    int tid; /* as the target knows it; 0 for the first thread, which has the id of its process */
    unsigned expiries;   /* how many of its waits have run out in this run */
    uint64_t longest_ns; /* of those */
    long tid_address, robust_list;
    bool enters_call; /* the snapshot has it in one, which it makes before it takes any signal */
    struct waiting waiting;

    /* Its view of its signals. */
    uint64_t mask;
    uint64_t held;      /* have come for it, and the kernel does not have them yet */
    uint64_t addressed; /* are sent by timers to it alone */
    stack_t altstack;
    struct handled_fault fault;

    /* Saved while another has the turn. */
    struct registers registers;
    uint64_t fs_base;
    const struct vectors *vectors; /* `own_vectors`, or the snapshot's */
    struct vectors own_vectors;
};

/* What goes with a signal that a thread holds. */
struct letter {
    const struct turn *to;
    siginfo_t info;
};

/* The threads of one process, in the order in which they began. */
struct turns {
    struct turn *items;
    size_t count, capacity;
    size_t alive;
    struct turn *current;
    uint64_t addressed; /* the signals that any of them has as its own */
    size_t letter_count;
    struct letter letters[32]; /* oldest first; a signal that finds no room goes without */
};

#define each_turn(name, turns)                                                                     \
    for (struct turn *name = (turns)->items; name < (turns)->items + (turns)->count; name++)       \
        if (name->alive)
