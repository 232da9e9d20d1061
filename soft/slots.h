/* slots.h: the words of each thread, reached through %gs, that translated code uses. */
#pragma once
#include "forkserver/common/abi.h"

#define SLOT_SPILL  (THREAD_RUNTIME + 0)  /* a borrowed register, mostly rcx */
#define SLOT_TARGET (THREAD_RUNTIME + 8)  /* where an indirect branch is going */
#define SLOT_SITE   (THREAD_RUNTIME + 16) /* which branch that is */
#define SLOT_GATE   (THREAD_RUNTIME + 24) /* the address of runtime_gate */
#define SLOT_LOOPS  (THREAD_RUNTIME + 32) /* how many more the thread may go round in this turn */
