#include "fuzz/crash/helper.h"

#include "fuzz/crash/loop_head.h"
#include "fuzz/crash/own_code.h"

/* A store that crosses the end of a block lands no further from it. */
#define CROSSING 64
/* A library's function and one that it calls, as inflate() and its fast path. With more, they are
 * rather the code under test. */
#define LIBRARY_FRAMES 2

static const struct frame *first_own(const frame_list *frames)
{
    array_each (frame, frames)
        if (frame_is_own(frame))
            return frame;
    return NULL;
}

bool helper_is_owner(const struct crash *crash, const struct frame *frame)
{
    array_each (maker, &crash->allocation)
        if (frame_is_same_function(maker, frame))
            return true;
    return false;
}

static void decode_function(step_list *steps, const struct crash *crash, const struct frame *frame)
{
    struct extent extent = stack_function(&crash->stack, frame);
    uint64_t start = frame->address - (frame->pc - !frame->interrupted - extent.start);
    struct bytes code = module_bytes(frame->module, start);
    loop_head_decode(steps, (struct bytes){code.data, MIN(code.size, extent.end - extent.start)},
                     start);
}

/* The head of the outermost loop that `frame` is in, or 0. */
static uint64_t loop_of(const struct crash *crash, const struct frame *frame, bool *calls_directly)
{
    step_list steps = {0};
    decode_function(&steps, crash, frame);
    size_t rank = array_rank(steps.items, steps.count, sizeof *steps.items, frame->address);
    if (rank)
        loop_head_take_around(&steps, &steps.items[rank - 1]);
    *calls_directly = rank && steps.items[rank - 1].flow.kind == FLOW_CALL;
    const struct step *head = loop_head_find(&steps);
    uint64_t address = head ? head->address : 0;
    array_free(&steps);
    return address;
}

uint64_t helper_loop(const struct crash *crash, const struct frame *frame)
{
    return frame->module ? loop_of(crash, frame, &(bool){false}) : 0;
}

/* The frame that has called the library in which `inner` is, if that is only a helper; or NULL. */
static const struct frame *library_caller(const struct crash *crash, const struct frame *inner)
{
    const struct frame *end = crash->stack.frames.items + crash->stack.frames.count;
    const struct frame *frame = inner + 1;
    for (; frame < end && frame->module == inner->module; frame++) {
        bool calls_directly;
        if (frame - inner == LIBRARY_FRAMES || !loop_of(crash, frame, &calls_directly) ||
            !calls_directly)
            return NULL;
    }
    return frame < end && frame_is_own(frame) ? frame : NULL;
}

bool helper_find(struct helper *helper, const struct crash *crash)
{
    const struct frame *inner = first_own(&crash->stack.frames);
    const struct frame *origin = first_own(&crash->allocation);
    bool crosses = crash->block.state != BLOCK_FREED &&
                   crash->address - (crash->block.start + crash->block.size) < CROSSING;
    if (!inner || !origin || !crosses || !crash_is_write(crash) || helper_is_owner(crash, inner))
        return false;
    uint64_t loop = helper_loop(crash, inner);
    const struct frame *caller =
        loop && inner->module != origin->module ? library_caller(crash, inner) : NULL;
    *helper = (struct helper){caller ?: inner + 1,
                              {.module = caller ? NULL : inner->module, .address = loop}};
    return loop;
}
