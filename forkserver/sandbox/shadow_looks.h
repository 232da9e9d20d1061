/* shadow_looks.h: answers the system calls that ask about a file (shadow.h). */
#pragma once
#include "forkserver/sandbox/shadow.h"

/* The result of `thread`'s `call` about the file at `place`, which exists. `rest` are the arguments
 * after the path. No file has extended attributes here. */
long shadow_look(pid_t thread, long call, const long *rest, const struct place *place);
