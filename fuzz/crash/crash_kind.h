/* crash_kind.h: names what went wrong, from the signal, the faulting instruction, the checking
 * allocator's records and the runtime that aborted. */
#pragma once
#include "fuzz/crash/crash_record.h"

/* From the stopped thread, fill in the kind, grouping, address and instruction. The result may turn
 * out to be a lack of memory. */
void crash_diagnose(struct crash *crash, enum allocator allocator);
/* The same for a thread that has just touched `address`, or had the kernel do so. Returns whether
 * that is a heap error. */
bool crash_diagnose_heap_access(struct crash *crash, enum allocator allocator, uint64_t address,
                                bool is_write);
