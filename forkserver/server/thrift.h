/* thrift.h: keeps a server's start-up short under the checking allocator (heap/arena.h).
 *
 * Each checked block costs system calls, which are slow under ptrace, and a server may allocate
 * hundreds of thousands before it listens. So once it has had many, only large ones are checked
 * until the start-up is over. */
#pragma once
#include "forkserver/server/emulation.h"

/* `thread` of a server that is starting enters a call. `*blocks` counts them, from 0 on. */
void thrift_note(size_t *blocks, const struct emulated_thread *thread);

void thrift_end(size_t blocks, const struct emulation *emulation);
