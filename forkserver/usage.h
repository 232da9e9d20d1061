/* usage.h: measures what a launch has taken and written. */
#pragma once
#include <sys/types.h>
#include <time.h>

#include "forkserver/common/outcome.h"

/* Whether the processes below `sandbox` are past a limit on memory or processes, and which. */
bool usage_tree_over_limit(pid_t sandbox, enum limit *limit);

/* Whether the store, an open directory, is past the disk limit. */
bool usage_store_over_limit(int store, bool is_own_file_system);

/* Whether anything in the store but a file named `input_name` has changed since `since`. */
bool usage_store_changed(int store, const char *input_name, struct timespec since);
