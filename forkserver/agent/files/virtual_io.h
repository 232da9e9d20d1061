/* virtual_io.h: the kinds of descriptor whose calls are answered from a file in memory. */
#pragma once
#include "forkserver/agent/files/descriptor.h"

const struct descriptor_kind *virtual_io_kind(const struct memfile *file);
