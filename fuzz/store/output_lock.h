/* output_lock.h: keeps an instance's directory to one fuzzer. */
#pragma once
#include "util/error.h"

/* Descriptors, or -1. */
struct output_lock {
    int fds[2];
};

/* Gives -EBUSY if another fuzzer holds `directory`. Release the lock even after a failure. */
int output_lock_take(struct output_lock *lock, const char *directory, struct error *error);
void output_lock_release(const struct output_lock *lock);

/* Whether a fuzzer holds `directory`. */
bool output_is_locked(const char *directory);
