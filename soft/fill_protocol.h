/* fill_protocol.h: what the fuzzer and the runtime agree on when new memory is filled.
 * Freestanding.
 *
 * Each time that the target gets memory which holds nothing yet is an event: a block from its
 * allocator, or more of the stack. Events are numbered from 0 in each run. Their memory is filled
 * with zeros, but for the part that the plan names. */
#pragma once
#include "forkserver/common/abi.h"
#include "util/base.h"

#define FILL_CONTEXTS 65536
#define FILL_BLOCKS   32768

/* What a call fills below its return address: the red zone, after any registers have been pushed.
 */
#define CALL_FILL (RED_ZONE + 64)

/* What happens at an instruction. From FILL_MALLOC on, it is the first of a function. */
enum fill_site {
    FILL_NOTHING,
    FILL_CALL,
    FILL_TAIL_CALL, /* a jump that follows the end of a frame */
    FILL_FRAME,     /* a constant is subtracted from the stack pointer */
    FILL_ALLOCA,    /* a register is */
    FILL_RETURN,
    FILL_MALLOC,
    FILL_CALLOC,
    FILL_REALLOC,
    FILL_MEMALIGN,
    FILL_POSIX_MEMALIGN,
    FILL_FREE,
    FILL_USABLE_SIZE,
};

/* How many bytes an allocating function is asked for, by its first three arguments. */
static inline uint64_t fill_size_asked(enum fill_site site, uint64_t first, uint64_t second,
                                       uint64_t third)
{
    if (site == FILL_MALLOC)
        return first;
    if (site == FILL_CALLOC)
        return first * second;
    return site == FILL_POSIX_MEMALIGN ? third : second;
}

/* The part of a return address that is the same wherever its module is loaded. */
static inline uint16_t fill_caller(uint64_t return_address)
{
    return return_address % (4 * KIB);
}

struct fill_event {
    uint64_t place;   /* the location of the instruction */
    uint32_t site;    /* an enum fill_site */
    uint16_t caller;  /* of a block, else 0 */
    uint16_t context; /* a hash of the place, and for a block of its caller and the stack's depth */
    uint64_t size;
    uint64_t kept;  /* bytes at the start of a block that realloc() has brought along */
    uint64_t depth; /* on the stack: how far below the stack pointer the memory starts */
};

/* Whether two events count as repetitions of each other. */
static inline bool fill_repeats(const struct fill_event *a, const struct fill_event *b)
{
    return a->place == b->place && a->caller == b->caller &&
           (a->site < FILL_MALLOC || a->size == b->size);
}

struct fill_plan {
    uint64_t first, end; /* these events get the pattern ... */
    uint64_t from, to;   /* ... in these of their bytes */
    uint8_t pattern;
    struct fill_event counted;
};

/* A block that has not been freed. Two that fall in one slot displace each other. */
struct fill_block {
    uint64_t address;
    uint32_t size; /* UINT32_MAX if the target may use more than it asked for */
    uint16_t context;
    uint16_t run;
};

struct fill_orders {
    struct fill_plan plan;
    uint8_t muted[FILL_CONTEXTS]; /* events in these contexts get no pattern */
};

struct fill_counts {
    uint64_t events;
    struct fill_event first; /* the plan's */
    uint64_t repeats;        /* of the plan's `counted`, before its first event */
};

/* In the memory that the target shares. */
struct fills {
    struct fill_orders orders;
    uint16_t run;       /* not 0, and another in each run */
    uint8_t allocating; /* calls that have not returned; with none, returns skip the runtime */
    struct fill_counts counts;
    uint64_t first_word; /* below the return address of the last FILL_CALL */
    struct fill_block blocks[FILL_BLOCKS];
};
