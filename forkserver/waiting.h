/* waiting.h: says what a target under ptrace is waiting for. */
#pragma once
#include "forkserver/tracees.h"

/* Such as "it is waiting for a signal", for the thread whose wait says most. The tracees must have
 * stopped at their system calls. The caller frees it. */
char *waiting_describe(const struct tracees *tracees);
