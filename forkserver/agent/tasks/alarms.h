/* alarms.h: the kernel's timers that are running for this process: the alarm, POSIX timers and
 * timerfds. They go by the real clock, so they have to be told when the made-up one skips. */
#pragma once
#include "forkserver/agent/base/thread.h"

enum alarm_kind {
    ALARM_INTERVAL, /* ITIMER_REAL, which has no id */
    ALARM_POSIX,
    ALARM_DESCRIPTOR,
};

/* None is running. */
void alarms_forget(void);
/* This one has just been set to ring after `ns`, or with 0 been stopped. */
void alarms_note(enum alarm_kind kind, int id, uint64_t ns);
/* It was running before the agent knew, if it is now. */
void alarms_adopt(enum alarm_kind kind, int id);

bool alarms_may_ring(void);

/* Bring them as much nearer as the run has skipped since the last call. Then add them to `outlook`,
 * and return whether one of them is about to ring by itself. */
bool alarms_look(struct outlook *outlook);
