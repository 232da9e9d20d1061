/* check_protocol.h: what the translator's memory checks and their runtime agree on. Freestanding.
 */
#pragma once
#include "soft/suspect.h"

/* The `index` of a GATE_CHECK. */
enum check_task {
    TASK_ACCESS,   /* the access has met poison */
    TASK_REPEAT,   /* the same access, rcx times in a row */
    TASK_ROUTINE,  /* the entry of routines[`size`] */
    TASK_BAD_FREE, /* see BAD_FREE_MARK */
    TASK_UNWIND,   /* the stack pointer is about to get the operand's value */
};

/* How a routine uses its arguments. */
enum routine_shape {
    SHAPE_COPY,           /* to, from, count */
    SHAPE_SET,            /* to, value, count */
    SHAPE_COMPARE,        /* left, right, count */
    SHAPE_READ,           /* from, value, count */
    SHAPE_FIND,           /* the same, up to that value */
    SHAPE_LENGTH,         /* text, limit */
    SHAPE_FIND_IN_TEXT,   /* text, value */
    SHAPE_COPY_TEXT,      /* to, text, limit: which it fills */
    SHAPE_APPEND_TEXT,    /* to, text, limit */
    SHAPE_COMPARE_TEXT,   /* left, right, limit */
    SHAPE_COMPARE_FOLDED, /* the same, in either case */
    SHAPE_SPAN,           /* text, set */
    SHAPE_BREAK,          /* the same, up to one of the set */
    SHAPE_SEARCH,         /* text, part */
};

struct routine {
    char name[16];
    uint8_t shape;
    uint8_t width; /* of a character */
    bool is_limited;
};

#define ROUTINES                                                                                   \
    {"memcpy", SHAPE_COPY, 1, true}, {"memmove", SHAPE_COPY, 1, true},                             \
        {"mempcpy", SHAPE_COPY, 1, true}, {"memset", SHAPE_SET, 1, true},                          \
        {"wmemset", SHAPE_SET, 4, true}, {"memcmp", SHAPE_COMPARE, 1, true},                       \
        {"__memcmpeq", SHAPE_COMPARE, 1, true}, {"wmemcmp", SHAPE_COMPARE, 4, true},               \
        {"memrchr", SHAPE_READ, 1, true}, {"memchr", SHAPE_FIND, 1, true},                         \
        {"rawmemchr", SHAPE_FIND, 1}, {"wmemchr", SHAPE_FIND, 4, true},                            \
        {"strlen", SHAPE_LENGTH, 1}, {"strnlen", SHAPE_LENGTH, 1, true},                           \
        {"strrchr", SHAPE_LENGTH, 1}, {"wcslen", SHAPE_LENGTH, 4},                                 \
        {"wcsnlen", SHAPE_LENGTH, 4, true}, {"wcsrchr", SHAPE_LENGTH, 4},                          \
        {"strchr", SHAPE_FIND_IN_TEXT, 1}, {"strchrnul", SHAPE_FIND_IN_TEXT, 1},                   \
        {"wcschr", SHAPE_FIND_IN_TEXT, 4}, {"wcschrnul", SHAPE_FIND_IN_TEXT, 4},                   \
        {"strcpy", SHAPE_COPY_TEXT, 1}, {"stpcpy", SHAPE_COPY_TEXT, 1},                            \
        {"strncpy", SHAPE_COPY_TEXT, 1, true}, {"stpncpy", SHAPE_COPY_TEXT, 1, true},              \
        {"wcscpy", SHAPE_COPY_TEXT, 4}, {"wcpcpy", SHAPE_COPY_TEXT, 4},                            \
        {"wcsncpy", SHAPE_COPY_TEXT, 4, true}, {"wcpncpy", SHAPE_COPY_TEXT, 4, true},              \
        {"strcat", SHAPE_APPEND_TEXT, 1}, {"strncat", SHAPE_APPEND_TEXT, 1, true},                 \
        {"wcscat", SHAPE_APPEND_TEXT, 4}, {"wcsncat", SHAPE_APPEND_TEXT, 4, true},                 \
        {"strcmp", SHAPE_COMPARE_TEXT, 1}, {"strncmp", SHAPE_COMPARE_TEXT, 1, true},               \
        {"wcscmp", SHAPE_COMPARE_TEXT, 4}, {"wcsncmp", SHAPE_COMPARE_TEXT, 4, true},               \
        {"strcasecmp", SHAPE_COMPARE_FOLDED, 1}, {"strncasecmp", SHAPE_COMPARE_FOLDED, 1, true},   \
        {"strcasecmp_l", SHAPE_COMPARE_FOLDED, 1},                                                 \
        {"strncasecmp_l", SHAPE_COMPARE_FOLDED, 1, true}, {"strspn", SHAPE_SPAN, 1},               \
        {"strcspn", SHAPE_BREAK, 1}, {"strpbrk", SHAPE_BREAK, 1},                                  \
    {                                                                                              \
        "strstr", SHAPE_SEARCH, 1                                                                  \
    }

#define GLOBAL_LIMIT    (256 * KIB)
#define SIGHTING_LIMIT  32 /* in one run of one process */
#define SIGHTING_FRAMES 4

/* A suspect as the runtime sees it. The fields are those of struct suspect. */
struct sighting {
    uint8_t kind, actor, writes, routine;
    uint64_t instruction, caller;
    uint64_t address, size, first_bad, stack_pointer;
    uint64_t object, object_size;
    uint64_t allocated_by, freed_by, victim, returns_to;
    int64_t slot;
    uint64_t frames[SIGHTING_FRAMES]; /* the innermost return addresses, then zeros */
};

struct check_reports {
    struct sighting sighting; /* of a GATE_CHECK request */
    uint32_t global_count;
    struct global {
        uint64_t start, end;
    } globals[GLOBAL_LIMIT]; /* ascending, and apart */
};
