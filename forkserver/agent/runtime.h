/* runtime.h: what the agent asks of the runtime of a translating tracer. Called only when the
 * orders say `translated`. */
#pragma once
#include "forkserver/common/channel.h"

/* In the original: map the code part of the channel, whose descriptor is `fd`. 0 or -errno. */
int runtime_start(int fd);

/* In the original, before it forks a worker. */
void runtime_before_fork(void);

/* Before each run. */
void runtime_reset(void);

/* The address to jump to, with `registers` loaded, to run the target's code at their rip. */
uint64_t runtime_address(const struct registers *registers);

/* Turn the registers of interrupted translated code into the target's. Returns false and leaves
 * them alone if the code is in the middle of a target instruction, unless it `faulted` there. */
bool runtime_locate(struct registers *registers, bool faulted);

/* The memory from `start` to `end` is about to be unmapped, replaced or given `protection`.
 * `snapshot_code` says that the snapshot has executable memory there. */
void runtime_unmapping(uint64_t start, uint64_t end, int protection, bool snapshot_code);
/* Executable memory has been mapped there: a file's fixed code, from `offset` on, unless `fd` is
 * -1. */
void runtime_mapped(uint64_t start, uint64_t end, int fd, uint64_t offset);
