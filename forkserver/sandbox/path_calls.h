/* path_calls.h: answers the system calls that name a file from the shadow (shadow.h). */
#pragma once
#include "forkserver/common/syscall_table.h"
#include "forkserver/sandbox/filter.h"
#include "forkserver/sandbox/shadow.h"
#include "forkserver/sandbox/whereabouts.h"

struct path_calls {
    struct shadow shadow;
    whereabouts directories;
};

/* Add the rules that ask about `call`, if it is one of these. */
void path_calls_ask(struct filter *filter, long call);

/* Returns the call's result, or NO_ANSWER if the kernel would do the right thing. If the result is
 * a descriptor, it is ours: the caller is to pass it on, with `*open_flags`, and close it. */
long path_calls_answer(struct path_calls *calls, pid_t thread, const struct call *call,
                       int *open_flags);
