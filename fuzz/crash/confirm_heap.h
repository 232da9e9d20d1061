/* confirm_heap.h: shows heap errors under the checking allocator (forkserver/heap/arena.h). */
#pragma once
#include "fuzz/crash/crash_setup.h"

/* A confirmer (confirmers.h). */
int confirm_heap(struct crash **found, const struct crash_setup *setup, uint64_t chance,
                 struct bytes input, struct error *error);
