/* listener.h: the descriptor on which the calls that a filter asks about await their answers. */
#pragma once
#include <sys/types.h>

#include "forkserver/common/syscall_table.h"

struct notice {
    uint64_t id;
    pid_t thread;
    struct call call;
};

/* Let a caller and its answerer take turns on one processor, which is several times as fast. Does
 * nothing before Linux 6.6. */
void listener_share_processor(int listener);

/* Returns false if the caller has stopped waiting. */
bool listener_receive(int listener, struct notice *notice);

/* `result` is a value, -errno, or NO_ANSWER to let the kernel make the call. */
void listener_answer(int listener, const struct notice *notice, long result);
