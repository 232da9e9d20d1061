/* implant.h: gives a checking allocator to a program that preloading does not reach, because it is
 * static or has an allocator linked into it. The library is mapped beside the program, and the
 * functions that the program's symbols name jump to it. Nothing is relocated or initialized. */
#pragma once
#include <sys/types.h>

#include "forkserver/target.h"
#include "props/pins.h"

/* `tid` is stopped as it starts a program, and sees the library at `path`. `pins` may be NULL. */
void implant_allocator(pid_t tid, const char *path, enum allocator allocator,
                       const struct pins *pins);
