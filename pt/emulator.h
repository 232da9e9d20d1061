/* emulator.h: stands in for the CPU and the kernel: encodes branch records into rings that are laid
 * out as perf's are. */
#pragma once
#include "props/branch.h"
#include "pt/noise.h"
#include "pt/source.h"

struct source *emulator_create(struct noise noise);

/* The target has run these branches. The first argument is the source. */
void emulator_add(void *source, const struct branch *branches, size_t count);

/* The target is switched out: publish its packets. */
void emulator_stop(struct source *source);

/* Whether so many are unpublished that the kernel would wake the reader. */
bool emulator_is_past_watermark(const struct source *source);
