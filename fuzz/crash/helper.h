/* helper.h: tells an overflow in a helper, such as zlib or a decoder's inner loop, from others. A
 * helper fills a heap block that it was given, and any of its stores may be the one that crosses
 * the end.
 */
#pragma once
#include "fuzz/crash/crash_record.h"

struct helper {
    const struct frame *caller; /* the first frame that is not the helper's */
    struct frame loop;          /* with no module if the helper is a library's whole function */
};

/* Returns whether `crash` is such an overflow. */
bool helper_find(struct helper *helper, const struct crash *crash);

/* The head of the outermost loop that a frame of `crash` is in, or 0. */
uint64_t helper_loop(const struct crash *crash, const struct frame *frame);
/* Whether the function of such a frame has had a part in making the block, and so is no helper. */
bool helper_is_owner(const struct crash *crash, const struct frame *frame);
