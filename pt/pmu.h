/* pmu.h: what the kernel's Intel PT driver offers. */
#pragma once
#include <linux/perf_event.h>

#include "util/error.h"

#define PMU_DIRECTORY "/sys/bus/event_source/devices/intel_pt"

struct pmu {
    uint32_t type;
    unsigned filters; /* address ranges */
    uint64_t config;  /* branches without return compression or timing, and the fewest PSBs */
};

/* Read the driver's `directory`. Gives -ENODEV, and the likely cause, if there is none. */
int pmu_read(struct pmu *pmu, const char *directory, struct error *error);

bool pmu_in_virtual_machine(void);

/* An event that is inherited, and starts disabled. */
struct perf_event_attr pmu_event(const struct pmu *pmu, size_t aux_size);

/* The number in a file such as /proc/sys/kernel/perf_event_paranoid, or `otherwise`. */
long pmu_read_number(const char *directory, const char *name, int base, long otherwise);
