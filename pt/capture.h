/* capture.h: Intel PT packets from the kernel, through one perf event.
 *
 * The caller and the target share one CPU. So whenever the caller runs, the hardware has stopped
 * and the rings are up to date, and an execution needs no perf call. */
#pragma once
#include "pt/pmu.h"
#include "pt/source.h"

/* Keeps the calling thread on its present CPU until the source is destroyed. */
struct source *capture_create(const struct pmu *pmu);

/* The cause and the cure of perf_event_open() failing with `number`. Returns -number. */
int capture_explain(int number, long paranoid, struct error *error);

/* kernel.perf_event_paranoid, and kernel.perf_event_mlock_kb. */
long capture_paranoid(void);
long capture_locked_kib(void);
