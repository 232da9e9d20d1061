/* world.h: the clock and the random bytes that a target sees, made up from a chance value. The
 * agent follows these rules in a run, and the fuzzer follows them for a target under ptrace, so
 * both give the same answers. Freestanding.
 *
 * The clock moves a microsecond with each reading, and as far as each wait lasts. So that a program
 * gets there when it waits for a time to pass, the steps grow after thousands of readings, and the
 * clock catches up with the CPU time that is spent among many readings. The steps all but stop once
 * they add up to the timeout, so a wait that would be a hang on the real clock still is one. */
#pragma once
#include "forkserver/common/chance.h"
#include "forkserver/common/syscall_table.h"

struct world {
    uint64_t chance;
    uint64_t launched; /* by the real CLOCK_REALTIME */
    uint64_t elapsed;  /* nanoseconds since the target started */
    uint64_t waited;   /* of those, in waits */
    uint64_t readings;
    uint64_t stepped, step_limit; /* how far readings have moved it, and may; a second at first */
    uint64_t cpu_mark, elapsed_mark; /* when the two were first compared */
    uint64_t random_seed, random_words;
    bool read_date;   /* the target has seen what the top bits of the chance decide */
    bool had_threads; /* it has started one */
    bool has_timers;  /* it has set a POSIX timer or a timerfd, which go by the real clock */
};

/* The process that lives in the world. */
struct world_host {
    /* These return whether all of it could be copied. */
    bool (*read)(const struct world_host *host, long address, void *out, size_t size);
    bool (*write)(const struct world_host *host, long address, const void *data, size_t size);
    /* A real clock, in nanoseconds. That of CPU time is the process's. */
    uint64_t (*real_ns)(const struct world_host *host, int clock);
    bool alone; /* it has started no thread or child */
};

/* The target starts. */
void world_begin(struct world *world, uint64_t chance, uint64_t launched);
/* It goes on from the snapshot point. */
void world_begin_run(struct world *world, uint64_t chance);
/* A program is about to start on `stack`: hide the vDSO from it, and choose the random bytes that
 * it finds there. Returns the address of its auxiliary vector. */
long world_begin_program(struct world *world, const struct world_host *host, long stack);
/* Whether a start-up that has left `world` so would have been the same under `chance`. */
bool world_start_fits(const struct world *world, uint64_t chance);

/* The result of a call that reads the clock or takes random bytes, or NO_ANSWER. */
long world_answer(struct world *world, const struct world_host *host, const struct call *call);
/* The same for a call on a descriptor of /dev/urandom or /dev/random. */
long world_read_device(struct world *world, const struct world_host *host, const struct call *call);
bool world_is_random_device(unsigned mode, uint64_t device);

uint64_t world_random(struct world *world);
/* The time stamp counter. */
uint64_t world_ticks(struct world *world, const struct world_host *host);
/* The size of the rdtsc or rdtscp instruction at `address`, or 0 if it is another. */
size_t world_tick_instruction(const struct world_host *host, long address);
#define RDTSCP_SIZE 3

/* CLOCK_REALTIME or CLOCK_MONOTONIC, without moving them. */
uint64_t world_now(const struct world *world, int clock);

/* A thread has computed for about so long, while others may be waiting for a time. */
void world_work(struct world *world, uint64_t ns);
/* A wait that began when `elapsed` was `since` has lasted `ns`. */
void world_pass(struct world *world, uint64_t since, uint64_t ns);
/* The same for a call that really took so long, while a timer, a thread or a child was at work.
 * Only what is too long to be the call's own work counts. */
void world_pass_blocked(struct world *world, uint64_t since, uint64_t ns);
