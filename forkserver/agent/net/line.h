/* line.h: the client's line (common/client.h) in a worker. It is the wire while that is virtual,
 * and then a peer. */
#pragma once
#include "forkserver/common/client.h"

/* The line for a run or a program that begins. */
struct line *line_begin(void);
