/* file_route.h: inputs as a file or on standard input. The snapshot is taken in the last program
 * that reads the input, at its first system call that names the input or touches its descriptor. */
#pragma once
#include "forkserver/route.h"

extern const struct route file_route;
