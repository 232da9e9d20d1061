/* launch.h: starts one confined copy of the target under ptrace. Every run of any kind begins
 * here. The process tree inherits the caller's CPU affinity and does not outlive the caller. */
#pragma once
#include <sys/ptrace.h>
#include <sys/types.h>

#include "forkserver/common/outcome.h"
#include "forkserver/escort.h"
#include "forkserver/preload.h"
#include "forkserver/sandbox/sandbox.h"
#include "forkserver/target.h"

#define LAUNCH_TRACE_OPTIONS                                                                       \
    (PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |       \
     PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL)

struct launch {
    pid_t pid;        /* the target's first process, as the caller sees it */
    char *input_path; /* absolute, as the target sees it; the file exists even for stdin input */
    bool private_input_directory; /* all else in that file's directory is the target's doing */
    struct pins *pins;            /* of the target's build, or NULL */
    unsigned changes;             /* target_changes() when it began */
    const char *stand_in_root;    /* what goes before the path of a pin that stands in */
    uint64_t began;               /* by the clock that stamps files */
    struct diversion *diversion;  /* NULL, or whoever follows the launch shows it every stop */
    enum confinement confinement;
    int door;                        /* our end of a server's (common/guest.h) */
    struct escort *escort;           /* NULL, or set by the route and destroyed with the launch */
    char preload[PRELOAD_PATH_SIZE]; /* the checking allocator, or empty */
    enum allocator allocator;
    struct sandbox *sandbox;
};

/* Start the target with `input` in its input file; for stdin input, descriptor 0 is that file.
 * On success `pid` is our tracee, seized with LAUNCH_TRACE_OPTIONS, and waits in the
 * PTRACE_EVENT_EXEC stop of the target program. A target that is missing, not executable or not
 * x86-64 gives an error with the cause and the cure. */
int launch_start(struct launch *launch, const struct target *target, struct bytes input,
                 struct error *error);

/* The same, with `errors` as the target's standard error. */
int launch_start_capturing(struct launch *launch, const struct target *target, struct bytes input,
                           int errors, struct error *error);

/* The end of `path`, as the target has it, that is its name outside the sandbox. */
const char *launch_real_path(const struct launch *launch, const char *path);

/* Whether the tree is now past a default limit on resident memory, disk or processes, and which.
 * Costs some tens of microseconds: for runs that have already lasted a while. */
bool launch_over_limit(const struct launch *launch, enum limit *limit);

/* Whether the target's files, its input apart, may have changed since `since`
 * (CLOCK_REALTIME_COARSE). */
bool launch_files_changed(const struct launch *launch, struct timespec since);

/* Kill the whole tree, reap our tracees in it, and throw away all that it wrote. Does nothing to
 * a zeroed launch, and leaves it zeroed. */
void launch_stop(struct launch *launch);
