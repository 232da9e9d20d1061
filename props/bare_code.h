/* bare_code.h: judges executable memory that has neither a file nor ELF headers.
 *
 * It holds either what an unpacker has put there, which is the same in every launch, or what a
 * just-in-time compiler generates. A compiler takes an arena, with room for more, and writes the
 * addresses of this launch into its code. An unpacker may do one of these, but seldom both. */
#pragma once
#include "props/layout.h"

/* Whether `code`, one of the mappings of `layout`, holds an unpacked program. If so, `*hash` tells
 * it from others, and is the same in every launch. `memory` is /proc/PID/mem. */
bool bare_code_is_unpacked(const struct layout *layout, const struct mapping *code, int memory,
                           uint64_t *hash);
