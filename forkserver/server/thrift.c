#include "forkserver/server/thrift.h"

#include "forkserver/heap/arena.h"
#include "forkserver/tracee.h"

#define MANY_BLOCKS 500
/* The size from which blocks are checked doubles with each so many more. */
#define MORE_BLOCKS 100
#define FIRST_LEAST ((uint64_t)256)
#define DOUBLINGS   8

static void set_least_size(pid_t tid, uint64_t size)
{
    tracee_write(tid, ARENA_ADDRESS + offsetof(struct arena, least_size), &size, sizeof size);
}

void thrift_note(size_t *blocks, const struct emulated_thread *thread)
{
    if (thread->call.number != SYS_mprotect || !arena_holds((uint64_t)thread->call.argument[0]) ||
        ++*blocks < MANY_BLOCKS)
        return;
    size_t doublings = MIN((*blocks - MANY_BLOCKS) / MORE_BLOCKS, DOUBLINGS);
    set_least_size(thread->tid, FIRST_LEAST << doublings);
}

void thrift_end(size_t blocks, const struct emulation *emulation)
{
    array_each (thread, &emulation->threads)
        if (blocks >= MANY_BLOCKS)
            set_least_size(thread->tid, 0);
}
