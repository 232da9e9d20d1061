/* diversion.h: waits under ptrace for the first process of a launch to enter a function, and sends
 * it to the caller (caller/table.h) instead. */
#pragma once
#include "forkserver/caller/table.h"
#include "forkserver/loaded.h"

/* Where the call is made from. */
enum diversion_place {
    DIVERT_AT_FUNCTION, /* where the program first calls it */
    DIVERT_AT_MAIN,     /* in place of main() */
    DIVERT_IN_HOST,     /* where the host of a library stops */
};

/* Set the fields above the gap, and leave the rest zero. It owns `program` and `input`. */
struct diversion {
    pid_t pid;
    const struct pins *pins; /* or NULL */
    const char *entry;       /* as --entry gives it, or NULL for a harness's function */
    char *program;           /* the real path of the command's program or library */
    enum diversion_place place;
    bool flushes, finds_leaks;
    struct bytes input;
    enum rehearsal rehearsal;

    bool found; /* the process has had the function in its memory */
    bool done;  /* it is in the caller, or `code` says why not */
    int code;
    struct error error;

    /* Private. */
    loaded_list files;
    uint64_t function;
    bool is_resolver;
    uint64_t trap; /* the address of our breakpoint, or 0 */
    uint8_t covered;
};

/* The process has just started a program. */
void diversion_begin(struct diversion *diversion);

/* See a stop of any thread of the launch, with its wait status. Those at system calls are needed
 * for a function in a library. Returns whether the stop was our own doing, and the thread is to go
 * on without a signal. */
bool diversion_follow(struct diversion *diversion, pid_t tid, int status);

/* Frees it too. It may be NULL. */
void diversion_destroy(struct diversion *diversion);
