/* line.h: the client's line (common/client.h) in a worker. It is the wire while that is virtual,
 * and then a peer. */
#pragma once
#include "forkserver/common/client.h"

/* The line for the run that begins. */
struct line *line_begin_run(void);
