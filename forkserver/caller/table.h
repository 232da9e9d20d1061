/* table.h: what the fuzzer, the agent and the caller agree on. Freestanding.
 *
 * The caller is a little code that takes the place of a function at its first entry. It runs as
 * the target's own code, in plain runs too. It asks for an input by a system call, which is the
 * snapshot point, calls the function with a copy, and ends the process. */
#pragma once

/* Below the agent, where a 32-bit displacement reaches it. */
#define CALLER_BASE      0x7dc00000 /* also the entry point */
#define CALLER_CODE_SIZE 0x1000
#define CALLER_TABLE     (CALLER_BASE + CALLER_CODE_SIZE)

/* The caller and the host of a library are files in memory, with these names. */
#define CALLER_NAME "slime-caller"
#define HOST_NAME   "slime-host"

#ifndef __ASSEMBLER__
#include <sys/syscall.h>

#include "util/base.h"

/* The call that asks. It takes and gives an input's address and size as its first two arguments,
 * and the mark as its third. The agent may put a mutator_link in the place of that.
 * The call by which the caller exits has the mark there too. */
#define CALLER_SYSCALL SYS_getuid
#define CALLER_MARK    0x5d1c3e7a63616c6c

/* The host of a library stops at a breakpoint with this in rdi. */
#define HOST_MARK 0x5d1c3e7a686f7374

typedef size_t default_mutator(uint8_t *data, size_t size, size_t capacity);

/* Calls with the launch's input, before the caller asks for one. */
enum rehearsal {
    REHEARSAL_NONE,
    REHEARSAL_ONCE,
    REHEARSAL_TIMED, /* twice */
};

/* The fuzzer fills in what the target has, and leaves the rest NULL. */
struct caller_table {
    int (*function)(const uint8_t *data, size_t size, long, long, long, long);
    bool is_resolver; /* `function` gives the address of the real one */
    bool may_reject;  /* a result of -1 has its meaning for harnesses */
    bool is_sanitized;
    void *(*allocate)(size_t size);
    void (*release)(void *block);
    void (*unpoison)(const void *block, size_t size);
    void (*check_heap)(void);
    int (*flush)(void *stream);
    void (*register_frames)(const void *tables);
    size_t (*mutate)(uint8_t *data, size_t size, size_t capacity, unsigned seed);
    size_t (*cross)(const uint8_t *data, size_t size, const uint8_t *other, size_t other_size,
                    uint8_t *out, size_t capacity, unsigned seed);
    struct bytes input; /* of a plain run */
    enum rehearsal rehearsal;

    uint64_t first_ns, second_ns;    /* the CPU time of the calls of REHEARSAL_TIMED */
    default_mutator *default_mutate; /* the caller sets it, and LLVMFuzzerMutate leads there */
};

/* The input of a run that calls the harness's own mutator. Two inputs' bytes follow it. */
struct mutator_job {
    uint32_t size, other_size; /* with a second input, they are crossed first */
    uint32_t rounds;           /* of mutation */
    uint32_t capacity;         /* of the result; no less than `size` */
    uint32_t seed;
};

/* The agent's functions for such a run. Each is a request to the fuzzer. */
struct mutator_link {
    default_mutator *mutate;
    void (*deliver)(const uint8_t *data, size_t size);
};

/* That request, in the tracer's part of the reports. */
#define MUTATOR_SIZE_LIMIT (4 * MIB)
struct mutator_request {
    uint32_t is_result; /* else the fuzzer is to mutate it in place */
    uint32_t size, capacity;
    uint8_t data[MUTATOR_SIZE_LIMIT];
};
#endif
