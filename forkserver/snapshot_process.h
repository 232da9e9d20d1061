/* snapshot_process.h: the process that stays at the snapshot point, and our end of its channel. */
#pragma once
#include "forkserver/common/channel.h"
#include "forkserver/executor.h"
#include "forkserver/snapshot.h"

struct original {
    /* These outlast the process. The channel keeps its address and all but the agent's reports. */
    struct channel *channel;
    int channel_file;
    struct snapshot_point point;
    struct layout layout;
    int memory;

    bool alive;
    struct launch launch;
    pid_t pid;
    int pidfd;
    struct timespec since; /* when the snapshot was taken, as file times go */
};

/* Find the snapshot point. original_close() is due even on failure. */
int original_open(struct original *original, const struct executor_options *options,
                  struct error *error);
void original_close(struct original *original);

/* Start a process, attach the tracer and take the snapshot. */
int original_start(struct original *original, const struct executor_options *options,
                   struct error *error);
void original_stop(struct original *original);

bool original_has_died(const struct original *original);

/* Whether the worker would run if it had a CPU; if so, how much CPU time its run has had. */
bool original_worker_is_busy(const struct original *original, uint64_t *cpu_ns);

/* Have the agent do the jobs that the orders name. */
void original_give_ticket(const struct original *original);
/* Sleep for at most `ns`, unless `reports.event` is no longer `event`. */
void original_await_event(const struct original *original, uint32_t event, uint64_t ns);
/* End the worker's wait for an answer. */
void original_answer(const struct original *original, enum request answer);
/* Have run `serial` killed, and given this result. */
void original_stop_run(const struct original *original, uint32_t serial, enum outcome outcome,
                       int status);
