/* crash_record.h: all that is known of one run on the plain binary. */
#pragma once
#include <jansson.h>

#include "forkserver/common/chance.h"
#include "forkserver/common/checks.h"
#include "forkserver/heap/arena.h"
#include "forkserver/plain.h"
#include "fuzz/crash/bug_ids.h"
#include "fuzz/crash/stack.h"

/* What tells one bug of a kind from another. */
enum grouping {
    GROUP_BY_FRAMES,    /* the innermost few that are the program's own */
    GROUP_BY_RECURSION, /* the function by which the recursion is entered */
    GROUP_BY_VICTIM,    /* the function whose frame was overwritten; its callers are lost */
    GROUP_BY_ALLOCATION,
    GROUP_BY_PLACE, /* that has been found already: the head of a loop */
};

/* The stack frame or the global that an access has left. */
struct overrun {
    struct frame owner; /* that frame; for a global, its module, address and symbol */
    uint64_t address;   /* of the frame's return address, or of the global; 0 if there is neither */
    uint64_t size;      /* of a global */
};

/* How one run ended. All from `kind` on is for one that crash_has_cause(). */
struct crash {
    struct run_result result;
    struct run_result plain; /* under the target's own allocator */
    int plain_wait_status;   /* of the process that crashed in that run */
    /* For OUTCOME_EXIT: the run did what a fuzzer's run can take for a crash, and it was none. It
     * survived a fault, or exited with the status of a panic. */
    bool false_alarm;
    bool took_input;
    json_t *conversation;     /* with a server, or NULL */
    enum check check;         /* that it takes to see the crash, or 0 */
    enum allocator allocator; /* under which it showed */
    uint64_t sole_size;       /* that it had, as in struct arena */
    struct crash *later;      /* the next error of the same input, or NULL; owned */
    uint64_t chance;          /* of this run; CHANCE_REAL if it ran as it is */

    char kind[48];
    enum grouping grouping;
    uint64_t signature;
    /* 0, or a second signature: crashes that share either are one bug. */
    uint64_t alias;
    struct frame place; /* the innermost frame outside the language runtimes */
    char *stated_place; /* NULL, or a source line that the target names, which is then better */
    char *followed_by;  /* NULL, or the line of the panic with which another thread then ended */

    struct moment moment;
    bool has_address;
    uint64_t address;                   /* that was accessed or freed */
    uint64_t access_start, access_size; /* all that the instruction touches there, or 0 */
    struct arena_block block;           /* nearest to that address; BLOCK_NONE if unknown */
    frame_list allocation, release;     /* the stacks of those calls, or empty */
    struct overrun overrun;
    char *explanation; /* NULL, or what a check has seen, in words */
    char *instruction; /* or NULL */
    char *errors;      /* the end of the target's standard error */
    struct stack stack;

    const char *activity; /* of a hang, in words; or NULL */
    ARRAY(uint64_t) loop; /* its instructions, ascending, in the module of `place` */
    bool grows;           /* a hang whose memory is large and growing */
    bool strayed;         /* a stack smash whose return has landed in other code */
    uint64_t growth;      /* towards a limit: the bytes or tasks that came from `place`; or 0 */
};

/* Whether the run crashed, or is a hang or a limit that has been explained. */
static inline bool crash_has_cause(const struct crash *crash)
{
    return crash->result.outcome != OUTCOME_EXIT && crash->kind[0];
}

/* Whether it is an error that one of the checks has found. */
static inline bool crash_is_finding(const struct crash *crash)
{
    return crash->result.outcome == OUTCOME_CRASH && crash->check;
}

static inline bool crash_is_explained_runaway(const struct crash *crash)
{
    return crash_has_cause(crash) && crash->result.outcome != OUTCOME_CRASH;
}

static inline bool crash_is_among(const struct crash *crash, struct bug_ids ids)
{
    return bug_ids_hold(ids, crash->signature) || (crash->alias && bug_ids_hold(ids, crash->alias));
}

/* Whether its kind is that of a bad write. */
bool crash_is_write(const struct crash *crash);

/* Give a hang or a limit its kind. */
void crash_name_runaway(struct crash *crash);

void crash_free(struct crash *crash);
void crash_cleanup(struct crash **crash);
#define AUTO_CRASH __attribute__((cleanup(crash_cleanup)))

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define crash_each(item, first) for (struct crash *item = (first); item; item = item->later)

/* Put `more` at the end of the list `*first`, which may be NULL and then owns it. */
void crash_append(struct crash **first, struct crash *more);
/* The same for a single crash, unless the list has its bug; then it is freed. */
void crash_append_new(struct crash **first, struct crash *crash);
/* Make the one with that signature the first. Returns whether there is one. */
bool crash_bring_forward(struct crash **first, uint64_t signature);
/* Take the first off a list that is not empty. The caller frees it. */
struct crash *crash_take_first(struct crash **first);

/* Free `*crash`, and move `*better` to its place. */
void crash_replace(struct crash **crash, struct crash **better);
