/* answers.h: the system calls on files that the agent answers without the kernel. */
#pragma once
#include "forkserver/agent/agent.h"

#define NO_ANSWER INT64_MIN

/* The result of `call`, or NO_ANSWER if it has to be made for real. */
long answers_give(const struct call *call);
