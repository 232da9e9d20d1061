/* vectors.h: the floating-point and vector registers. */
#pragma once
#include "util/base.h"

/* Remember their present values. */
void vectors_snapshot(void);
/* Go back to those. */
void vectors_reset(void);

/* The size of the state that the kernel put at `state` in a signal frame. */
size_t vectors_frame_size(const void *state);
/* Load that state. */
void vectors_load_frame(const void *state);
