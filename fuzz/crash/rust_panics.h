/* rust_panics.h: follows the panics of the Rust programs in a plain run.
 *
 * A panic unwinds the stack before the program exits, and a hook may print anything or nothing. So
 * breakpoints in the runtime show each panic as it begins, and whether main() outlives it. */
#pragma once
#include "forkserver/plain.h"
#include "fuzz/crash/stack.h"

/* The function that begins a panic has one of these messages, depending on its version. */
#define RUST_PANIC_MESSAGE     "thread caused non-unwinding panic"
#define RUST_OLD_PANIC_MESSAGE "thread panicked while panicking"

struct rust_panic {
    pid_t thread; /* 0 if there has been none */
    char *place;  /* FILE:LINE:COLUMN, or NULL */
    struct user_regs_struct registers;
    frame_list frames;
};

/* Start with `processes` empty. */
struct rust_panics {
    struct program *program;
    uint64_t packed_entry; /* 0, or what rust_panics_find_packed() gave in an earlier run */
    ARRAY(struct rust_process *) processes;
};

enum rust_end {
    RUST_UNKNOWN, /* the program is not in Rust, or could not be followed */
    RUST_NO_PANIC,
    RUST_PANIC,
};

/* Valid until the panics are freed. */
struct rust_verdict {
    enum rust_end end;
    const struct rust_panic *cause;
    const char *followed_by; /* NULL, or where another thread then panicked and ended the program */
};

/* These two take the events of struct plain_observer. */
void rust_panics_begin(struct rust_panics *panics, pid_t thread, bool is_program);
void rust_panics_break(struct rust_panics *panics, pid_t thread,
                       const struct user_regs_struct *registers);

/* Where a Rust program starts that the process of `thread` has unpacked, or 0. Its file shows
 * neither that it is in Rust nor where to stop, so only a second run can follow it. */
uint64_t rust_panics_find_packed(const struct rust_panics *panics, pid_t thread);

/* Whether it is a panic that ends a program. */
struct rust_verdict rust_panics_judge(struct rust_panics *panics, const struct ending *ending);

/* Whether every Rust program so far could be followed. */
bool rust_panics_follows_all(const struct rust_panics *panics);

void rust_panics_free(struct rust_panics *panics);
