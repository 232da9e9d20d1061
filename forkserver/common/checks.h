/* checks.h: the kinds of memory error that are looked for although they need not crash. */
#pragma once

enum check {
    CHECK_HEAP = 1 << 0,
    CHECK_STACK = 1 << 1,
    CHECK_GLOBAL = 1 << 2,
    CHECK_UNINITIALIZED = 1 << 3,
    CHECK_LEAK = 1 << 4,
};

/* Bits of enum check. */
typedef unsigned check_set;

#define CHECKS_OF_ACCESSES (CHECK_HEAP | CHECK_STACK | CHECK_GLOBAL)
/* Those that are on for any target. */
#define CHECKS_USUAL (CHECKS_OF_ACCESSES | CHECK_UNINITIALIZED)
