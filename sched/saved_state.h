/* saved_state.h: what the scheduler has learned, as bytes: a header, then each seed's history. */
#pragma once
#include "sched/stages.h"

/* These do the work of sched_export and sched_restore. */
uint8_t *saved_state_export(const struct stages *stages, size_t *size);
bool saved_state_restore(struct stages *stages, struct bytes learning);
