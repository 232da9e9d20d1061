/* emulated.h: the pt-emulated tracer. The translator logs each branch, the emulator makes packets
 * of the log, and the PT tracer decodes them as it would the hardware's. */
#pragma once
#include "forkserver/tracer.h"
#include "pt/noise.h"

/* `*pt` becomes the PT tracer inside it, for pt_stats(). */
struct tracer *emulated_tracer(struct program *program, struct noise noise, struct tracer **pt);

/* Typical noise, unless SLIME_PT_NOISE gives a seed. SLIME_PT_OVERFLOW=N adds an overflow to one
 * branch in N. */
struct noise emulated_noise(void);
