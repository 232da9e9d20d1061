/* real_io.h: the kinds of descriptor whose calls go to the kernel. */
#pragma once
#include "forkserver/agent/files/descriptor.h"

/* A file or a directory, which may show what the run has written in memory. */
extern const struct descriptor_kind real_file_kind;

/* A pipe, a socket, a device, an event counter or the like. It has nothing to do with files. */
extern const struct descriptor_kind stream_kind;
