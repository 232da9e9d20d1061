/* crash.h: runs an input on the plain binary, and works out what went wrong and where. */
#pragma once
#include "forkserver/heap/arena.h"
#include "forkserver/plain.h"
#include "fuzz/crash/stack.h"

/* Borrows what it points to. */
struct crash_setup {
    const struct target *target;
    struct program *program;
    uint64_t timeout_ns;
    const volatile sig_atomic_t *stop; /* NULL, or a flag that ends any wait with -EINTR */
    bool check_heap;                   /* crash_examine() may use the checking allocator */
};

/* What tells one bug of a kind from another. */
enum grouping {
    GROUP_BY_FRAMES,    /* the innermost few that are the program's own */
    GROUP_BY_RECURSION, /* the function by which the recursion is entered */
    GROUP_BY_VICTIM,    /* the function whose frame was overwritten; its callers are lost */
    GROUP_BY_ALLOCATION,
};

/* How one run ended. All but the results is for OUTCOME_CRASH. */
struct crash {
    struct run_result result;
    struct run_result plain;  /* under the target's own allocator */
    enum allocator allocator; /* that it takes to see the crash */

    char kind[48];
    enum grouping grouping;
    uint64_t signature;
    struct frame place; /* the innermost frame outside the language runtimes */
    char *stated_place; /* NULL, or a source line that the target names, which is then better */

    struct moment moment;
    bool has_address;
    uint64_t address;                   /* that was accessed or freed */
    uint64_t access_start, access_size; /* all that the instruction touches there, or 0 */
    struct arena_block block;           /* nearest to that address; BLOCK_NONE if unknown */
    char *instruction;                  /* or NULL */
    char *errors;                       /* the end of the target's standard error */
    struct stack stack;
};

/* Run `input` once as it is. Free `*crash` even after a failure. */
int crash_run_plain(struct crash **crash, const struct crash_setup *setup, struct bytes input,
                    struct error *error);
/* Run it under the checking allocator. Only a heap error counts as a crash: that allocator may
 * change what else a program does. */
int crash_run_checked(struct crash **crash, const struct crash_setup *setup, struct bytes input,
                      struct error *error);
/* After crash_run_plain(): if the setup allows and the input has a heap error, make that the
 * crash, since it is the cause of whatever followed. */
int crash_find_cause(struct crash **crash, const struct crash_setup *setup, struct bytes input,
                     struct error *error);
/* Both steps. */
int crash_examine(struct crash **crash, const struct crash_setup *setup, struct bytes input,
                  struct error *error);

void crash_free(struct crash *crash);
void crash_cleanup(struct crash **crash);
#define AUTO_CRASH __attribute__((cleanup(crash_cleanup)))

/* Whether the checking allocator can stand in for that of the modules seen so far. */
bool crash_can_check_heap(const struct program *program);

/* crash_kind.c: from the stopped thread, fill in the kind, grouping, address and instruction. The
 * result may turn out to be a lack of memory. */
void crash_diagnose(struct crash *crash, const struct plain_options *options);
/* crash_group.c: then the signature and the place. */
void crash_group(struct crash *crash);
