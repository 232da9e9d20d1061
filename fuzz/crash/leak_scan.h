/* leak_scan.h: finds the blocks of the checking allocator that nothing points to, in a process that
 * is stopped. It errs towards the program: any 48 bits at any alignment, in any memory outside
 * those blocks, that point into one or just past it, keep it alive. */
#pragma once
#include "forkserver/heap/arena.h"
#include "fuzz/crash/stack.h"

struct leak {
    struct arena_block block;
    uint64_t page;         /* of its entry in the table */
    uint64_t blocks, size; /* that are lost with it, and their bytes; it is one of them */
};

typedef ARRAY(struct leak) leak_list;

struct leak_roots {
    struct bytes registers; /* of all threads */
    uint64_t stack_end;     /* the stack that holds this address is dead below it */
    uint64_t first_page;    /* older blocks are not in question, and keep others alive */
};

/* Add the leaks that no other leak leads to, oldest first. None if the memory cannot all be read.
 */
void leak_scan(leak_list *leaks, const struct stack *process, const struct leak_roots *roots);
