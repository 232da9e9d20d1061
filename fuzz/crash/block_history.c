#include "fuzz/crash/block_history.h"

#include "forkserver/tracee.h"
#include "fuzz/crash/heap_run.h"

static const struct arena_block *entry_of(const struct crash *crash)
{
    return &((const struct arena *)ARENA_ADDRESS)->blocks[arena_page(crash->block.start)];
}

static void take_frames(frame_list *frames, struct heap_run *run, pid_t thread,
                        const struct moment *moment)
{
    AUTO_CRASH struct crash *now = follower_catch(&run->follower, thread, moment);
    array_each (frame, &now->stack.frames)
        if (!frame->in_allocator)
            array_push(frames, *frame);
}

/* In a wrapper, the same entry is another block's. */
static struct crash *watched(struct heap_run *run, size_t slot, pid_t thread,
                             const struct moment *moment)
{
    struct crash *crash = ((struct crash **)run->context)[slot];
    struct arena_block block = {0};
    tracee_read(thread, (uint64_t)entry_of(crash), &block, sizeof block);
    if (block.size != crash->block.size || block.allocated_by != crash->block.allocated_by)
        return NULL;
    if (block.state == BLOCK_LIVE && !crash->allocation.count)
        take_frames(&crash->allocation, run, thread, moment);
    else if (block.state == BLOCK_FREED && crash->block.freed_by)
        take_frames(&crash->release, run, thread, moment);
    if (block.state == BLOCK_FREED || !crash->block.freed_by)
        run->watches[slot] = 0;
    bool any_left = false;
    for (size_t i = 0; i < PLAIN_BREAKPOINTS; i++)
        any_left |= run->watches[i] != 0;
    run->follower.is_done |= !any_left;
    return NULL;
}

int block_history_add(struct crash *crashes, const struct crash_setup *setup, struct bytes input,
                      struct error *error)
{
    struct crash *chosen[PLAIN_BREAKPOINTS];
    AUTO_HEAP_RUN struct heap_run run = {ALLOCATOR_CHECKING, ARENA_CANARY_BYTE, .watched = watched,
                                         .context = chosen};
    size_t count = 0;
    for (; crashes && count < COUNT_OF(chosen); crashes = crashes->later) {
        if (!crashes->block.state || crashes->allocation.count)
            continue;
        if (count && crashes->sole_size != run.sole_size)
            break;
        run.sole_size = crashes->sole_size;
        run.watches[count] = (uint64_t)&entry_of(crashes)->state;
        chosen[count++] = crashes;
    }
    int code = count ? heap_run_make(&run, setup, chosen[0]->chance, input, error) : 0;
    return code || !crashes ? code : block_history_add(crashes, setup, input, error);
}
