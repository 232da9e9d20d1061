/* futexes.h: futexes among threads that take turns, of which the kernel knows nothing. */
#pragma once
#include "forkserver/agent/base/thread.h"

/* Make a futex call that does not wait. */
call_maker futexes_wake;

/* Whether `turn`, which is in a futex call that may wait, can go on. */
bool futexes_are_ready(const struct turn *turn);
/* Then: the result of the current thread's call. `has_waited` says that it could not at first. */
long futexes_finish(const struct call *call, bool has_waited);

/* Whether only a thread of this process can end that wait. */
bool futexes_stay_inside(const struct call *call);

/* `turn` ends: do what the kernel would for its robust locks, and for whoever joins it. */
void futexes_release_all(const struct turn *turn);

/* Whether some threads of this process wait, in a circle, for locks that they hold. */
bool futexes_are_deadlocked(void);
