/* file_route.h: inputs as a file or on standard input. The snapshot is taken above all processes
 * that the input concerns (involved.h), before the first system call that names the input or
 * touches its descriptor. */
#pragma once
#include "forkserver/route.h"

extern const struct route file_route;
