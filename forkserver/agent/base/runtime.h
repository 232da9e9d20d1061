/* runtime.h: what the agent asks of the runtime of a translating tracer. */
#pragma once
#include "forkserver/agent/base/range.h"
#include "forkserver/common/syscall_table.h"

struct runtime {
    /* Map the code part of the channel, whose descriptor is `fd`. Returns 0 or -errno. */
    int (*start)(int fd);

    /* In the snapshot process, before it forks a worker. */
    void (*before_fork)(void);

    /* In the worker, and in each program that the run starts. */
    void (*begin_run)(void);

    /* From now on, a thread that has looped so often since `begin_turn` yields. */
    void (*count_loops)(void);
    void (*begin_turn)(void);

    /* Act as if the `ret` at `instruction` had returned to `mark` (base/marks.h). */
    void (*mark)(uint64_t instruction, uint64_t mark);

    /* The fuzzer is about to be told of this process's mappings. */
    void (*before_report)(void);

    /* A thread's call has come to this result, which its `registers` do not hold yet. */
    void (*called)(const struct call *call, long result, const struct registers *registers);

    /* The address to jump to, with `registers` loaded, to run the target's code at their rip. */
    uint64_t (*address)(const struct registers *registers);

    /* Turn the registers of interrupted translated code into the target's. Returns false and leaves
     * them alone if the code is in the middle of a target instruction, unless it `faulted` there.
     */
    bool (*locate)(struct registers *registers, bool faulted);

    /* `range` is about to be unmapped, replaced or given `protection`. `snapshot_code` says that
     * the snapshot has executable memory there. */
    void (*unmapping)(struct range range, int protection, bool snapshot_code);

    /* Executable memory has been mapped: a file's fixed code, from `offset` on, unless `fd` is -1.
     */
    void (*mapped)(struct range range, int fd, uint64_t offset);
};
