/* paths.h: the calls on paths that a virtual run (descriptors.h) answers from memory. */
#pragma once
#include "forkserver/agent/base/agent.h"

/* The result of a call that names `file` by a path, or NO_ANSWER. */
long paths_answer(const struct call *call, struct file_arguments file);
