/* arena.h: the checking allocator's memory, which the fuzzer reads to explain a crash. */
#pragma once
#include "util/base.h"

#define ARENA_LIBRARY "libslime-heap.so"
