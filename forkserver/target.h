/* target.h: what to run and how, as the user described it. */
#pragma once
#include "forkserver/build.h"
#include "forkserver/common/outcome.h"
#include "props/wrappers.h"
#include "util/error.h"

/* Whose malloc() the target gets (heap/arena.h). */
enum allocator {
    ALLOCATOR_OWN,
    ALLOCATOR_CHECKING,
    ALLOCATOR_TIGHT,  /* checking, and gives up alignment so that no byte follows a block */
    ALLOCATOR_FRONT,  /* checking, with each guard page just before a block */
    ALLOCATOR_SHADOW, /* for the translator's checks (heap/fast/shadow.h) */
};

/* Where the snapshot is taken. */
enum snapshot_choice {
    SNAPSHOT_LATE,          /* above all processes that the input concerns, as late as can be */
    SNAPSHOT_READER_START,  /* in that program, as it starts */
    SNAPSHOT_FIRST_PROCESS, /* in the command's first process, as late as can be */
    SNAPSHOT_AT_START,      /* in that process, as it starts */
};

struct route; /* route.h */

/* Borrows all that it points to. */
struct target {
    const char *const *argv;        /* NULL-terminated, with any @@ still in place */
    const char *input_file;         /* -f, or NULL */
    const char *extension;          /* -e, or NULL */
    const char *entry;              /* --entry, or NULL */
    const char *reach_with;         /* --reach-with, or NULL */
    const char *port;               /* --port, or NULL; for a server, what was chosen */
    const char *const *environment; /* NULL, or NAME=VALUE entries to add, NULL-terminated */
    const char *output_directory;   /* NULL, or a directory the target must not damage */
    uint64_t address_limit;         /* -m: RLIMIT_AS in bytes, or 0 */
    int crash_exit_code;            /* with has_crash_exit_code: AFL_CRASH_EXITCODE */
    bool has_crash_exit_code;
    uint8_t error_exit; /* libFuzzer's status for an error, such as a harness's exit(); or 0 */
    bool unconfined;    /* --no-sandbox */
    bool runs_once;     /* by `run`: it may not change real files twice, and may ignore its input */
    bool show_output;   /* the target gets our stdout and stderr in place of /dev/null */
    bool lingers;       /* it goes on waiting after ordinary inputs, so that is the end of a run */
    bool serves;        /* it is launched as a server (sandbox/protocol.h) */
    const struct route *route;  /* NULL for a file or standard input; read it with route_of() */
    bool symbolizes;            /* a sanitizer is to take the time for its full report */
    struct wrapper_set parsers; /* to trace, besides those that the snapshot point names */
    enum allocator allocator;
    bool unpooled; /* it gets the switches of pools.h, as it does with any allocator but its own */
    bool flushes;  /* the C library's buffers are written after a call of a function */
    bool finds_leaks; /* LeakSanitizer is on, so the run must not be traced to its end */
    enum snapshot_choice snapshot;
    bool may_ignore_input; /* if it does, the snapshot is taken as the command starts */
    bool perturbed;        /* gets other addresses and process ids than in any other launch */
    struct build *build;   /* NULL runs whatever the files hold at each launch */
    struct notes notes;    /* for what goes wrong as a launch ends */
};

/* The pins of its build, or NULL. */
struct pins *target_pins(const struct target *target);

/* A count that rises when the target's files are found changed. Whatever came of a launch while it
 * rose is not to be trusted. */
unsigned target_changes(const struct target *target);

/* Whether exiting with `code` counts as a crash. */
bool target_exit_is_crash(const struct target *target, int code);
/* Whether that counts in a process other than the first, by its real path. Shells and their
 * utilities have uses of their own for exit codes. */
bool target_heeds_exit_of(const char *program);

/* Rust's runtime holds this message, whatever its version and the flags. */
#define RUST_MARK "thread panicked while processing panic"

/* Whether the program `image` has Rust's runtime, in itself or as a library. */
bool target_is_rust(const char *image);

/* For each exit code: whether a run of the program `image` that ends with it may have crashed. */
void target_crash_exits(const struct target *target, const char *image, bool crashes[256]);
