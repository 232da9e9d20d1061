/* vectors.h: the floating-point and vector registers. */
#pragma once
#include "util/base.h"

/* It has to be zero before it is first saved to. */
struct vectors {
    _Alignas(64) uint8_t state[4 * KIB];
};

void vectors_save(struct vectors *vectors);
void vectors_load(const struct vectors *vectors);

/* The size of the state that the kernel put at `state` in a signal frame. */
size_t vectors_frame_size(const void *state);
/* Load that state. */
void vectors_load_frame(const void *state);
