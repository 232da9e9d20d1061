/* cpu.h: chooses the one CPU that a fuzzer shares with its target. */
#pragma once
#include <sched.h>

#include "util/error.h"

#define CPU_ANY UINT64_MAX

/* How many instances can run at full speed: the CPUs we may use, capped by the cgroup's quota. */
unsigned cpu_available(void);

/* The whole CPUs that the text of a cgroup's cpu.max allows, rounded up; UINT_MAX for no limit. */
unsigned cpu_parse_quota(const char *text);

/* Bind this process and its later children to `wanted`, which must be among the CPUs we may use.
 * CPU_ANY takes the one that the fewest processes are bound to. Other slime-pt processes keep off
 * that CPU while they have a choice, for as long as `*claim` (a descriptor, or -1) is open. */
int cpu_bind(uint64_t wanted, int *claim, struct error *error);

/* The same among the CPUs of `left`, from which the chosen one is removed. */
int cpu_take(cpu_set_t *left, uint64_t wanted, int *claim, struct error *error);

/* Keep this process and its later children on its present CPU. Returns the CPUs that it had, for
 * cpu_roam(). Two processes that take turns are much faster on one. */
cpu_set_t cpu_stay(void);
void cpu_roam(const cpu_set_t *cpus);
