/* bounds.h: judges an access by the shadow, the heap's records and the globals, and tells the
 * fuzzer if it is suspect. */
#pragma once
#include "soft/runtime/log.h"

/* Who makes an access. */
struct accessor {
    enum suspect_actor actor;
    uint64_t instruction;
    uint64_t stack_pointer;
    uint8_t routine; /* an index in ROUTINES plus 1, or 0 */
    bool may_unwind; /* see struct check_gate */
};

void bounds_begin_run(void);

/* For an instruction whose access has met poison. */
void bounds_check_access(const struct accessor *accessor, uint64_t address, uint64_t size,
                         bool writes);
/* For any range, however long. */
void bounds_check_range(const struct accessor *accessor, uint64_t address, uint64_t size,
                        bool writes);
/* The allocator knows of no live block at `address`. */
void bounds_note_bad_free(uint64_t address, uint64_t caller, uint64_t stack_pointer);

/* The frames from `start` to `end` are gone. */
void bounds_clear_frames(uint64_t start, uint64_t end);
