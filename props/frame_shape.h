/* frame_shape.h: reads from a function's code what it has put on the stack, for code that has no
 * unwinding tables. */
#pragma once
#include "props/eh_frame.h"

/* In bytes below the return address. */
struct frame_shape {
    int64_t size;      /* where the stack pointer is */
    int64_t saved_rbp; /* where the caller's rbp is, or 0 */
};

/* The shape while the instruction that holds `address` runs. False if no path from the start of
 * `function` leads there with a known size. */
bool frame_shape_at(const struct module *module, struct extent function, uint64_t address,
                    struct frame_shape *shape);
