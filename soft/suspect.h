/* suspect.h: an access that the translator's memory checks take for an error. It is no bug until a
 * run of the plain binary has confirmed it. */
#pragma once
#include "forkserver/common/checks.h"
#include "util/base.h"

enum suspect_kind {
    SUSPECT_HEAP_OVERFLOW,
    SUSPECT_HEAP_UNDERFLOW,
    SUSPECT_USE_AFTER_FREE,
    SUSPECT_DOUBLE_FREE,
    SUSPECT_INVALID_FREE,
    SUSPECT_STACK,  /* it touches a live frame's return address, saved register or canary */
    SUSPECT_GLOBAL, /* it starts in an object of the symbol table, and runs past its end */
    SUSPECT_KIND_COUNT,
};

enum suspect_actor {
    ACTOR_INSTRUCTION,
    ACTOR_ROUTINE, /* memcpy(), free() or a relative, judged by its arguments as it is entered */
    ACTOR_KERNEL,  /* a system call, judged by its result */
};

/* An address that holds in any run. */
struct module_place {
    const char *path; /* of the module; NULL if the place is unknown, or in none */
    uint64_t address; /* as the ELF file has it */
};

struct suspect {
    enum suspect_kind kind;
    enum suspect_actor actor;
    bool writes;
    struct module_place instruction; /* a routine's first, or the `syscall` */
    struct module_place caller;      /* of a routine: its return address */
    const char *routine;             /* its name, or NULL */

    /* These addresses are the checked run's own; only their differences hold in other runs. */
    uint64_t address, size; /* of the whole access */
    uint64_t first_bad;     /* the first of its bytes that is out of bounds */
    uint64_t stack_pointer;
    uint64_t object, object_size; /* the block, the global or the frame's slot; or both 0 */

    struct module_place allocated_by, freed_by; /* of a block: return addresses */
    struct module_place victim;                 /* of a frame: an address in its function */
    struct module_place returns_to;             /* its return address, unless that is overwritten */
    int64_t slot;                               /* from its top: -8 for the return address */
    struct module_place global;                 /* where the object starts */

    /* The same for the same kind of access by the same code and callers, to objects of one origin.
     */
    uint64_t key;
    uint32_t job; /* the run's place in its batch */
};

static inline enum check suspect_kind_check(enum suspect_kind kind)
{
    return kind == SUSPECT_STACK ? CHECK_STACK : kind == SUSPECT_GLOBAL ? CHECK_GLOBAL : CHECK_HEAP;
}

static inline enum check suspect_check(const struct suspect *suspect)
{
    return suspect_kind_check(suspect->kind);
}

/* In the order in which they happened, and each key once. */
struct suspects {
    const struct suspect *items;
    size_t count;
};
