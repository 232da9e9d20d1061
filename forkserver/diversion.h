/* diversion.h: waits under ptrace for a launch to enter a function, and sends it to the caller
 * (caller/table.h) instead. For --entry that is any of its processes, else only the first. */
#pragma once
#include "forkserver/caller/table.h"
#include "forkserver/loaded.h"
#include "util/array.h"

/* Where the call is made from. */
enum diversion_place {
    DIVERT_AT_FUNCTION, /* where the program first calls it */
    DIVERT_AT_MAIN,     /* in place of main() */
    DIVERT_IN_HOST,     /* where the host of a library stops */
};

/* A breakpoint of ours, and the code that it was put in. */
struct trap {
    uint64_t address;
    uint8_t covered, following[7];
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

    bool found; /* a process has had the function in its memory */
    bool done;  /* it is in the caller, or `code` says why not */
    int code;
    struct error error;

    /* Private. */
    pid_t examined; /* the process of the next three */
    loaded_list files;
    uint64_t function;
    bool is_resolver;
    ARRAY(struct trap) traps;
    ARRAY(pid_t) threads; /* that may have those in their memory */
};

/* The first process has just started its program. */
void diversion_begin(struct diversion *diversion);

/* See a stop of any thread of the launch, with its wait status. Those at system calls are needed
 * for a function in a library. Returns whether the stop was our own doing, and the thread is to go
 * on without a signal. */
bool diversion_follow(struct diversion *diversion, pid_t tid, int status);

/* A thread has ended, and its id may go to a stranger. */
void diversion_forget(struct diversion *diversion, pid_t tid);

/* Frees it too. It may be NULL. */
void diversion_destroy(struct diversion *diversion);
