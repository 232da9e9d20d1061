#include "forkserver/agent/memory/mappings.h"

#include "forkserver/agent/files/descriptors.h"
#include "forkserver/agent/files/input.h"
#include "forkserver/agent/files/input_mmap.h"
#include "forkserver/agent/memory/areas.h"
#include "forkserver/agent/memory/code_reports.h"
#include "forkserver/agent/memory/heap.h"
#include "forkserver/agent/memory/pages.h"
#include "forkserver/agent/memory/placement.h"
#include "forkserver/agent/memory/promises.h"
#include "forkserver/agent/memory/range_set.h"
#include "forkserver/agent/memory/reserved.h"
#include "forkserver/agent/memory/retained.h"

#define POPULATE_SIZE (256 * KIB)
#define PLAIN_FLAGS   (MAP_PRIVATE | MAP_ANONYMOUS)

/* Exactly what the run has mapped and is not retained. The reset unmaps it. */
static struct range_set temporary PLACED(large);

void mappings_snapshot(void)
{
    heap_snapshot();
    areas_snapshot();
    promises_snapshot();
}

static void add_temporary(struct range range)
{
    if (!agent.replacement && !range_set_add(&temporary, range))
        agent_replace_worker(REPLACE_MEMORY);
}

static void remove_temporary(struct range range)
{
    if (!agent.replacement && !range_set_remove(&temporary, range))
        agent_replace_worker(REPLACE_MEMORY);
}

/* Have the kernel agree with the target on what is mapped in `range`. */
static void reveal(struct range range)
{
    for (struct range promised; promises_release(range, &promised);) {
        retained_reveal(promised);
        sys(SYS_mmap, promised.start, range_size(promised), PROT_NONE,
            PLAIN_FLAGS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
        add_temporary(promised);
    }
    input_mmap_give_way(range);
    retained_reveal(range);
    heap_reveal(range);
    areas_reveal(range);
}

/* Get ready for a call that unmaps `range`, replaces it or gives it `protection`. Returns whether
 * the range touches the snapshot's memory or the heap. */
static bool prepare(struct range range, int protection)
{
    reveal(range);
    reserved_disturb(range);
    bool hides_code = (!agent.program || protection & PROT_EXEC) && areas_overlap(range, PROT_EXEC);
    if (agent.runtime)
        agent.runtime->unmapping(range, protection, hides_code);
    for (struct range released; retained_release(range, &released);)
        add_temporary(released);
    return areas_overlap(range, PROT_NONE) || range_overlaps(range, heap_growth());
}

/* The same for a call that cannot be undone on such memory. */
static void prepare_to_destroy(struct range range)
{
    if (prepare(range, PROT_NONE))
        agent_replace_worker(REPLACE_MEMORY);
}

/* Map a small file for reading. Its faults are taken at once, so that they cause no new scan. */
static long map_populated(struct call populating)
{
    populating.argument[3] |= MAP_POPULATE;
    long before = pages_faults();
    long address = agent_forward(&populating);
    pages_discount(pages_faults() - before);
    return address;
}

/* The kernel's descriptor for the file that `call` maps. A virtual run can go on if nothing can be
 * written through the mapping. */
static long real_descriptor(const struct call *call)
{
    int fd = (int)call->argument[4];
    const struct descriptor *descriptor = descriptors_get(fd);
    bool writes = call->argument[2] & PROT_WRITE && call->argument[3] & MAP_SHARED;
    if (descriptor && descriptor->file == memfiles_input() && !(descriptor->flags & O_ACCMODE) &&
        !writes) {
        memfiles_share_input();
        return input_descriptor();
    }
    if (call->argument[3] & MAP_SHARED || !descriptors_stand_alone(fd, EFFECT_LOOKS))
        descriptors_make_real();
    return fd;
}

static void note_code(struct range range, int fd, uint64_t offset)
{
    /* Another program may put its code where the snapshot has its own. */
    if (agent.runtime && agent.program && areas_overlap(range, PROT_EXEC))
        agent.runtime->unmapping(range, PROT_NONE, true);
    if (agent.runtime)
        agent.runtime->mapped(range, fd, offset);
    code_reports_note_code();
}

static long map_temporary(struct call call)
{
    const long *argument = call.argument;
    bool file = !(argument[3] & MAP_ANONYMOUS);
    if (file)
        call.argument[4] = real_descriptor(&call);
    if (agent.program && !argument[0] && argument[3] & MAP_DENYWRITE) /* as ld.so asks */
        call.argument[0] = (long)placement_for_module((size_t)argument[1]);
    struct range wanted = range_of(argument[0], argument[1]);
    if (argument[3] & MAP_FIXED)
        prepare_to_destroy(wanted);
    else if (argument[0])
        reveal(wanted);
    if (argument[3] & MAP_GROWSDOWN)
        agent_replace_worker(REPLACE_MEMORY);

    bool small = file && argument[2] == PROT_READ && range_size(wanted) <= POPULATE_SIZE &&
                 !agent.replacement && !agent.spawned;
    long address = small ? map_populated(call) : agent_forward(&call);
    if (address < 0)
        return address;
    struct range range = range_of(address, argument[1]);
    add_temporary(range);
    bool is_fixed = file && !(argument[2] & PROT_WRITE) && !(argument[3] & MAP_SHARED);
    if (argument[2] & PROT_EXEC)
        note_code(range, is_fixed ? (int)argument[4] : -1, (uint64_t)argument[5]);
    return address;
}

static bool retains(void)
{
    return agent.retain && !agent.replacement;
}

static bool maps_plain_memory(const struct call *call)
{
    const long *argument = call->argument;
    size_t most = argument[2] == PROT_NONE ? PLACEMENT_SIZE_LIMIT : RETAINED_SIZE_LIMIT;
    return !argument[0] && argument[1] > 0 && (size_t)argument[1] <= most &&
           (argument[2] == (PROT_READ | PROT_WRITE) || argument[2] == PROT_NONE) &&
           ((int)argument[3] & ~(MAP_NORESERVE | MAP_STACK)) == PLAIN_FLAGS;
}

/* `call` has `wanted` as its hint, which the kernel takes if it can; or insists on it, to open
 * reserved space. */
static long map_placed(const struct call *call, struct range wanted)
{
    bool keeps = retains() && call->argument[2] != PROT_NONE;
    bool is_guarded = call->argument[3] & MAP_FIXED_NOREPLACE;
    if (keeps && retained_take(wanted, is_guarded))
        return (long)wanted.start;
    retained_reveal(wanted);
    long address = agent_forward(call);
    bool placed = (uint64_t)address == wanted.start;
    if (address >= 0 && !(keeps && placed && retained_add(wanted, is_guarded)))
        add_temporary(range_of(address, call->argument[1]));
    return address;
}

static long map_plain_memory(struct call call)
{
    call.argument[0] = (long)placement_choose(ROUND_UP((size_t)call.argument[1], PAGE));
    struct range wanted = range_of(call.argument[0], call.argument[1]);
    if (call.argument[2] != PROT_NONE || !wanted.start || !retains() || !promises_add(wanted))
        return map_placed(&call, wanted);
    retained_reveal_unguarded(wanted);
    return call.argument[0];
}

/* Returns whether `range` was only reserved, and is now memory that later runs can have too. */
static bool open_in_place(struct range range, bool is_guarded)
{
    if (!retains())
        return false;
    if (promises_lead(range) != range_size(range))
        return areas_are_plain(range, PROT_NONE) && reserved_map(range, is_guarded);
    struct call call = {SYS_mmap,
                        {(long)range.start, (long)range_size(range), PROT_READ | PROT_WRITE,
                         PLAIN_FLAGS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1}};
    if (map_placed(&call, range) < 0)
        return false;
    promises_remove(range);
    return true;
}

/* Returns whether `range` is plain memory that later runs have too, and now reads as zero. */
static bool zero_in_place(struct range range)
{
    bool is_kept = areas_are_plain(range, PROT_READ | PROT_WRITE) || retained_holds(range) ||
                   reserved_holds(range);
    if (!retains() || !is_kept)
        return false;
    pages_zero(range);
    return !agent.replacement;
}

/* Sanitizers map fresh memory over their shadow, and into the space that they have reserved. */
static bool map_in_place(const struct call *call)
{
    const long *argument = call->argument;
    struct range range = range_of(argument[0], argument[1]);
    if (range.start % PAGE || range.start >= range.end || argument[2] != (PROT_READ | PROT_WRITE) ||
        ((int)argument[3] & ~MAP_NORESERVE) != (PLAIN_FLAGS | MAP_FIXED))
        return false;
    return zero_in_place(range) || open_in_place(range, false);
}

static long map(const struct call *call)
{
    if (map_in_place(call))
        return call->argument[0];
    /* A later program has had no earlier run, and each place apart costs page tables. */
    if (!agent.program && maps_plain_memory(call))
        return map_plain_memory(*call);
    const struct descriptor *descriptor = descriptors_get((int)call->argument[4]);
    long address = descriptor ? input_mmap_map(call, descriptor) : 0;
    return address ? address : map_temporary(*call);
}

static long unmap(const struct call *call, struct range range)
{
    code_reports_note_unmapping();
    struct range promised = {range.start, range.start + promises_lead(range)};
    promises_remove(promised);
    range.start = promised.end;
    if (!range_size(range))
        return 0;
    if ((!agent.replacement && retained_hide(range)) || input_mmap_unmap(range))
        return 0;
    if (prepare(range, PROT_NONE)) {
        if (!agent.retain)
            agent_replace_worker(REPLACE_ASKED);
        if (areas_hide(range))
            return 0;
    }
    long result = agent_forward(call);
    if (result == 0)
        remove_temporary(range);
    return result;
}

static long protect(const struct call *call, struct range range)
{
    int protection = (int)call->argument[2];
    bool is_opened = reserved_holds(range) || retained_holds(range);
    if (protection == (PROT_READ | PROT_WRITE) && (is_opened || open_in_place(range, true)))
        return 0;
    if (prepare(range, protection))
        areas_note_protection(range, protection);
    long result = agent_forward(call);
    if (result == 0 && protection & PROT_EXEC)
        code_reports_note_code();
    return result;
}

static long remap(const struct call *call, struct range old)
{
    const long *argument = call->argument;
    prepare_to_destroy(old);
    if (argument[3] & MREMAP_FIXED)
        prepare_to_destroy(range_of(argument[4], argument[2]));
    else if (argument[3] & MREMAP_MAYMOVE) /* it still grows where it is if there is room */
        retained_reveal(range_of(argument[0], argument[2]));
    else
        reveal(range_of(argument[0], argument[2]));
    long address = agent_forward(call);
    if (address < 0)
        return address;
    if (!(argument[3] & MREMAP_DONTUNMAP))
        remove_temporary(old);
    add_temporary(range_of(address, argument[2]));
    if (agent.runtime)
        agent.runtime->mapped(range_of(address, argument[2]), -1, 0);
    return address;
}

static struct range without_guard(struct range stack)
{
    struct range guard = {stack.start, stack.start + PAGE};
    bool has_guard = guard.end < stack.end && !reserved_holds(guard) &&
                     (areas_are_plain(guard, PROT_NONE) || promises_lead(guard));
    return (struct range){has_guard ? guard.end : stack.start, stack.end};
}

static long advise(const struct call *call, struct range range)
{
    int advice = (int)call->argument[2];
    /* Dropping anonymous pages of the snapshot, as each thread does with its stack, only zeroes
     * them. */
    if (advice == MADV_DONTNEED && zero_in_place(without_guard(range)))
        return 0;
    bool harmless = advice <= MADV_WILLNEED || (advice >= MADV_HUGEPAGE && advice <= MADV_DODUMP);
    if (!harmless)
        prepare_to_destroy(range);
    else if (!input_mmap_holds(range))
        reveal(range);
    return agent_forward(call);
}

long mappings_change(const struct call *call)
{
    if (call->number == SYS_brk)
        return heap_move_break((uint64_t)call->argument[0]);
    if (call->number == SYS_mmap)
        return map(call);
    struct range range = range_of(call->argument[0], call->argument[1]);
    bool valid = range.start % PAGE == 0 && range.start < range.end;
    if (!valid && call->number != SYS_mremap) /* where a size of 0 has a meaning */
        return agent_forward(call);
    switch (call->number) {
    case SYS_munmap:
        return unmap(call, range);
    case SYS_mprotect:
        return protect(call, range);
    case SYS_mremap:
        return remap(call, range);
    case SYS_madvise:
        return advise(call, range);
    default: /* it changes nothing that a program sees, but fails where nothing is mapped */
        reveal(range);
        return agent_forward(call);
    }
}

void mappings_reset(void)
{
    while (temporary.count) {
        struct range range = temporary.ranges[--temporary.count];
        sys(SYS_munmap, range.start, range_size(range));
    }
    input_mmap_reset();
    areas_reset();
    placement_reset();
    promises_reset();
    /* A child of vfork writes our pages, but its faults are its own. */
    bool changed = heap_reset() || agent.spawned;
    struct range ranges[1 + RETAINED_LIMIT + RESERVED_LIMIT];
    ranges[0] = heap_growth();
    size_t count = 1 + retained_reset(ranges + 1, &changed);
    count += reserved_reset(ranges + count, &changed);
    pages_restore(ranges, count, changed);
    retained_guard();
    reserved_guard();
}
