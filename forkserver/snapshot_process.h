/* snapshot_process.h: the process that stays at the snapshot point, and our end of its channel. */
#pragma once
#include "forkserver/common/channel.h"
#include "forkserver/executor_options.h"
#include "forkserver/route.h"

struct snapshot_process {
    /* These outlast the process. The channel keeps its address and all but the agent's reports. */
    struct channel *channel;
    int channel_file;
    struct snapshot_point point;
    enum snapshot_choice choice; /* for which that was found */
    struct layout layout;
    struct unpacked unpacked;
    int memory;

    bool alive;
    struct launch launch;
    pid_t pid;
    int pidfd;
    struct world world; /* as its start-up has left it */
    bool startup_drew;
    enum company company;
    struct timespec since; /* when the snapshot was taken, as file times go */
};

/* An early snapshot leaves too much to a run for any of it to be undone. */
static inline bool snapshot_process_always_forks(const struct executor_options *options)
{
    enum snapshot_choice choice = options->target->snapshot;
    return options->reset == RESET_FORK || choice == SNAPSHOT_READER_START ||
           choice == SNAPSHOT_AT_START;
}

/* Find the snapshot point. snapshot_process_close() is due even on failure. */
int snapshot_process_open(struct snapshot_process *process, const struct executor_options *options,
                          struct error *error);
/* Find it again, while no process is alive. */
int snapshot_process_find_point(struct snapshot_process *process,
                                const struct executor_options *options, struct error *error);
void snapshot_process_close(struct snapshot_process *process);

/* Start a process, attach the tracer and take the snapshot. */
int snapshot_process_start(struct snapshot_process *process, const struct executor_options *options,
                           struct error *error);
void snapshot_process_stop(struct snapshot_process *process);

bool snapshot_process_has_died(const struct snapshot_process *process);

/* For how much of the `taken_ns` that the run has lasted it has been waiting for a CPU. */
uint64_t snapshot_process_delay(const struct snapshot_process *process, uint64_t taken_ns);

/* Have the agent do the jobs that the orders name. */
void snapshot_process_give_ticket(const struct snapshot_process *process);
/* Sleep for at most `ns`, unless `reports.event` is no longer `event`. */
void snapshot_process_await_event(const struct snapshot_process *process, uint32_t event,
                                  uint64_t ns);
/* End the worker's wait for an answer. */
void snapshot_process_answer(const struct snapshot_process *process, enum request answer);
/* Have run `serial` killed, and given this result. */
void snapshot_process_stop_run(const struct snapshot_process *process, uint32_t serial,
                               enum outcome outcome, int status);
