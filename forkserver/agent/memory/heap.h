/* heap.h: the program break. Heap that a run has taken stays mapped for the next. */
#pragma once
#include "forkserver/agent/base/agent.h"

void heap_snapshot(void);
/* In a program that the run has started. */
void heap_begin_program(void);
/* Returns whether heap_growth() has changed since the last reset. */
bool heap_reset(void);

/* brk. */
long heap_move_break(uint64_t wanted);

/* What is mapped above the snapshot's break. */
struct range heap_growth(void);

/* If `range` has heap that the target does not know of, give that back to the kernel. */
void heap_reveal(struct range range);
