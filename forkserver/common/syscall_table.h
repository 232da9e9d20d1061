/* syscall_table.h: what each system call does. The search for the snapshot point, the agent and
 * the sandbox all go by this one table. Freestanding. */
#pragma once
#include "forkserver/common/syscall_numbers.h"
#include "util/base.h"

#define SYSCALL_LIMIT 512

/* What a call may change, which decides who has to undo it. */
enum effect {
    EFFECT_UNKNOWN, /* newer than the table */
    EFFECT_NONE,    /* only asks or waits, and involves no file */
    EFFECT_LOOKS,   /* asks about files, or reads them */
    EFFECT_FILES,   /* changes only descriptors and the files that it names */
    EFFECT_OBJECT,  /* changes what its descriptor stands for, such as a socket or an epoll set */
    EFFECT_REQUEST, /* depends on the request: see syscall_effect() */

    /* Each of these belongs to one part of the agent. */
    EFFECT_MEMORY,
    EFFECT_SIGNALS,  /* actions, masks and alternate stacks */
    EFFECT_TASKS,    /* starts or ends a thread or a process */
    EFFECT_SETTINGS, /* of the process or the thread, such as the umask or the name */
    EFFECT_USER,     /* sets user or group ids */
    EFFECT_TIMERS,
    EFFECT_CHANCE, /* only reads the clock, or takes random bytes */

    EFFECT_CONFINES,     /* puts the caller in a sandbox */
    EFFECT_LASTS,        /* cannot be undone, but changes nothing if it fails */
    EFFECT_LASTS_ANYWAY, /* cannot be undone, and may have done a part before it fails */
};

/* What a call does with the file that it names. */
enum file_use {
    USE_OPENS = 1,
    USE_MEASURES = 2,
    USE_READS = 4,
};

enum file_change {
    CHANGE_NONE,
    CHANGE_CONTENT,    /* of the file that the path leads to; an open call only by its flags */
    CHANGE_ATTRIBUTES, /* its mode, owner or times */
    CHANGE_RENAMES,    /* what the name itself stands for */
    CHANGE_REMOVES,    /* the same, but a directory there is empty */
    CHANGE_CREATES,    /* fails if the name exists */
};

enum syscall_trait {
    TRAIT_NEW_DESCRIPTOR = 1 << 0, /* is its result */
    TRAIT_ID_RESULT = 1 << 1,      /* gives a process or thread id */
    TRAIT_SENDS_SIGNAL = 1 << 2,
    TRAIT_EXTENDED_ATTRIBUTES = 1 << 3, /* changes those, or a file's flags */
    TRAIT_UNNAMED_FILES = 1 << 4,       /* may change files that `files` does not name */
    TRAIT_MORE_DESCRIPTORS = 1 << 5,    /* may use others than that of `files` */
    /* Uses an object of the kernel that other processes can reach, and that outlives the caller. */
    TRAIT_SHARED_OBJECT = 1 << 6,
};

/* A file as a call names it: by a descriptor, a path, or a path from a directory's descriptor. */
struct file_arguments {
    uint8_t descriptor, path;
    uint8_t change; /* an enum file_change */
};

enum timeout_form {
    TIMEOUT_NANOSECONDS,  /* a struct timespec */
    TIMEOUT_MICROSECONDS, /* a struct timeval */
    TIMEOUT_MILLISECONDS, /* an int */
    TIMEOUT_DEADLINE,     /* a struct timespec that is always a point in time */
    TIMEOUT_TIMER,        /* a struct itimerspec, for a timer that the call sets */
};

struct timeout_argument {
    uint8_t place;
    uint8_t form; /* an enum timeout_form */
};

/* Arguments are counted from 1 here, so that 0 stands for none. See syscall_argument(). */
struct syscall_row {
    uint8_t effect; /* an enum effect */
    struct file_arguments files[2];
    uint8_t use;        /* enum file_use bits, for the first of those */
    uint8_t traits;     /* enum syscall_trait bits */
    uint8_t open_flags; /* the argument with O_RDONLY and the rest */
    uint8_t pair;       /* the argument where two new descriptors are stored */
    uint8_t ids[2];     /* the arguments that are process or thread ids */
    struct timeout_argument timeout;
};

/* One system call, as a program makes it. */
struct call {
    long number;
    long argument[6];
};

/* In place of a result: the call has to be made for real. */
#define NO_ANSWER INT64_MIN

/* All zero for a number that is no known call. */
const struct syscall_row *syscall_row(long number);

/* The argument at a `place` that a row gives, or `absent` if the call has none. */
static inline long syscall_argument(const struct call *call, uint8_t place, long absent)
{
    return place ? call->argument[place - 1] : absent;
}

/* The effect of this very call, which is never EFFECT_REQUEST: ioctl, fcntl, prctl and a few more
 * are judged by what they are asked to do. */
enum effect syscall_effect(const struct call *call);

/* Whether this is an ioctl request that only terminals know. */
bool syscall_is_for_terminals(unsigned request);

/* The file that a call runs, reads or asks about, if it does nothing else to it; or all zero. */
struct file_arguments syscall_file_consulted(const struct call *call);
