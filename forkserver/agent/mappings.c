#include "forkserver/agent/mappings.h"

#include "forkserver/agent/descriptors.h"
#include "forkserver/agent/input.h"
#include "forkserver/agent/link.h"
#include "forkserver/agent/pages.h"
#include "forkserver/agent/runtime.h"
#include "forkserver/agent/threads.h"
#include "forkserver/agent/view.h"

#define READ_WRITE     (PROT_READ | PROT_WRITE)
#define RETAINED_LIMIT 16
#define RETAINED_SIZE  (64 * MIB) /* of one mapping, or of the heap's growth */
#define LOOSE_LIMIT    256
#define ALTERED_LIMIT  256
#define POPULATE_SIZE  (256 * KIB)
#define IDLE_LIMIT     16 /* runs that leave retained memory unused before it is given back */

/* Anonymous mappings that outlive a run. */
static struct retained {
    struct range range;
    enum {
        FREE,
        USED,
        HIDDEN /* unmapped, as far as the target knows */
    } state;
    unsigned idle;
} retained[RETAINED_LIMIT];
static size_t retained_count;
static bool retained_changed;

/* The run's other mappings, which the reset removes. */
static struct range loose[LOOSE_LIMIT] PLACED(large);
static size_t loose_count;

/* Parts of the snapshot that have another protection now. */
static struct altered {
    struct range range;
    int protection;
} altered[ALTERED_LIMIT] PLACED(large);
static size_t altered_count;

static struct {
    uint64_t start;   /* the break of the snapshot */
    uint64_t now;     /* as the target knows it */
    uint64_t highest; /* in this run */
    uint64_t real;
    uint64_t needed; /* by the last few runs */
    unsigned idle;
} heap;

static uint64_t page_up(uint64_t address)
{
    return ROUND_UP(address, PAGE);
}

static struct range range_of(long start, long size)
{
    return (struct range){(uint64_t)start, (uint64_t)start + page_up((uint64_t)size)};
}

static bool same(struct range a, struct range b)
{
    return a.start == b.start && a.end == b.end;
}

static long unmap(struct range range)
{
    return sys(SYS_munmap, range.start, range.end - range.start);
}

static long protect(struct range range, int protection)
{
    return sys(SYS_mprotect, range.start, range.end - range.start, protection);
}

void mappings_snapshot(void)
{
    heap.start = heap.now = heap.highest = heap.real = (uint64_t)sys(SYS_brk, 0);
    /* A worker is the program itself, not one of the children that it keeps memory from. */
    for (const struct area *area = ORDERS->areas; area < ORDERS->areas + ORDERS->area_count;
         area++) {
        sys(SYS_madvise, area->start, area->end - area->start, MADV_DOFORK);
        sys(SYS_madvise, area->start, area->end - area->start, MADV_KEEPONFORK);
    }
}

static long move_break(uint64_t wanted)
{
    if (!wanted)
        return (long)heap.now;
    if (!agent.retain || wanted > heap.real || wanted < heap.start) {
        uint64_t real = (uint64_t)sys(SYS_brk, wanted);
        retained_changed |= real != heap.real;
        heap.real = real;
        if (real != wanted)
            return (long)heap.now;
        if (wanted < heap.start || wanted - heap.start > RETAINED_SIZE)
            agent_doom(DOOM_MEMORY);
    }
    /* What this run gave back and now takes again must read as zero. */
    uint64_t used_end = page_up(MIN(wanted, heap.highest));
    if (agent.retain && used_end > page_up(heap.now))
        memset((void *)page_up(heap.now), 0, used_end - page_up(heap.now));
    heap.highest = MAX(heap.highest, wanted);
    return (long)(heap.now = wanted);
}

/* The first area of the snapshot that ends after `address`. */
static const struct area *area_from(uint64_t address)
{
    const struct area *low = ORDERS->areas;
    for (size_t count = ORDERS->area_count; count;) {
        size_t half = count / 2;
        bool before = low[half].end <= address;
        low += before ? half + 1 : 0;
        count = before ? count - half - 1 : half;
    }
    return low;
}

static void add_loose(struct range range)
{
    if (agent.doom || !range.end)
        return;
    if (loose_count == LOOSE_LIMIT)
        agent_doom(DOOM_MEMORY);
    else
        loose[loose_count++] = range;
}

/* Get ready for a call that unmaps `range`, replaces it or gives it `protection`. Returns whether
 * the range touches the snapshot's memory. */
static bool prepare(struct range range, int protection)
{
    bool touches = range_overlaps(range, (struct range){page_up(heap.start), page_up(heap.real)});
    bool code = false;
    add_loose(view_realize(range));
    const struct area *end = ORDERS->areas + ORDERS->area_count;
    for (const struct area *area = area_from(range.start); area < end && area->start < range.end;
         area++) {
        touches = true;
        code |= area->protection & PROT_EXEC;
    }
    if (ORDERS->translated)
        runtime_unmapping(range.start, range.end, protection, code);
    for (size_t i = agent.doom ? 0 : retained_count; i--;) {
        if (range_overlaps(range, retained[i].range)) {
            add_loose(retained[i].range);
            retained[i] = retained[--retained_count];
            retained_changed = true;
        }
    }
    return touches;
}

/* Note how to undo a new protection for part of the snapshot, if that is possible. */
static bool alter(struct range range, int protection)
{
    const struct area *end = ORDERS->areas + ORDERS->area_count;
    for (const struct area *area = area_from(range.start); range.start < range.end; area++) {
        if (agent.doom || altered_count == ALTERED_LIMIT || area == end ||
            range.start < area->start || range.start % PAGE ||
            (protection & PROT_WRITE && !(area->protection & PROT_WRITE))) {
            agent_doom(DOOM_MEMORY);
            return false;
        }
        altered[altered_count++] =
            (struct altered){{range.start, MIN(range.end, area->end)}, area->protection};
        range.start = area->end;
    }
    return true;
}

static void report_code(long result, long protection)
{
    if (result < 0 || !(protection & PROT_EXEC) || !ORDERS->reports_mappings)
        return;
    link_lock();
    link_describe_maps();
    link_request(REQUEST_MAPPED);
    link_unlock();
}

static bool can_retain(const struct call *call)
{
    const long *argument = call->argument;
    return agent.retain && !agent.doom && !argument[0] && argument[2] == READ_WRITE &&
           (size_t)argument[1] <= RETAINED_SIZE &&
           ((int)argument[3] & ~(MAP_NORESERVE | MAP_STACK)) == (MAP_PRIVATE | MAP_ANONYMOUS);
}

static bool retain(struct range range)
{
    for (size_t i = 0; i < loose_count; i++)
        if (range_overlaps(range, loose[i])) /* a hole in one, which the reset unmaps whole */
            return false;
    if (retained_count == RETAINED_LIMIT)
        return false;
    retained[retained_count++] = (struct retained){.range = range, .state = USED};
    return retained_changed = true;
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

/* A virtual run can map the input by the agent's descriptor, if it cannot write through that. */
static struct call with_real_file(struct call call)
{
    const struct slot *slot = descriptors_virtual((int)call.argument[4]);
    bool writes = call.argument[2] & PROT_WRITE && call.argument[3] & MAP_SHARED;
    if (slot && slot->file == memfiles_input() && !(slot->flags & O_ACCMODE) && !writes) {
        memfiles_share_input();
        call.argument[4] = input_descriptor();
    } else {
        descriptors_realize();
    }
    return call;
}

static long map(const struct call *call)
{
    const long *argument = call->argument;
    size_t size = page_up((size_t)argument[1]);
    bool retainable = can_retain(call);
    for (struct retained *r = retained; retainable && r < retained + retained_count; r++) {
        if (r->state == FREE && r->range.end - r->range.start == size) {
            r->state = USED;
            return (long)r->range.start;
        }
    }
    bool file = !(argument[3] & MAP_ANONYMOUS);
    long viewed = file ? view_map(call) : 0;
    if (viewed)
        return viewed;
    struct call mapping = file ? with_real_file(*call) : *call;
    if (argument[3] & (MAP_FIXED | MAP_FIXED_NOREPLACE) &&
        prepare(range_of(argument[0], argument[1]), PROT_NONE))
        agent_doom(DOOM_MEMORY);
    if (argument[3] & MAP_GROWSDOWN)
        agent_doom(DOOM_MEMORY);

    bool small =
        file && argument[2] == PROT_READ && size <= POPULATE_SIZE && !agent.doom && !agent.spawned;
    long address = small ? map_populated(mapping) : agent_forward(&mapping);
    if (address >= 0 && !(retainable && retain(range_of(address, argument[1]))))
        add_loose(range_of(address, argument[1]));
    if (address >= 0 && argument[2] & PROT_EXEC && ORDERS->translated) {
        bool fixed = file && !(argument[2] & PROT_WRITE) && !(argument[3] & MAP_SHARED);
        runtime_mapped((uint64_t)address, (uint64_t)address + size,
                       fixed ? (int)mapping.argument[4] : -1, (uint64_t)argument[5]);
    }
    report_code(address, argument[2]);
    return address;
}

static void forget_loose(struct range range)
{
    for (size_t i = agent.doom ? 0 : loose_count; i--;)
        if (loose[i].start >= range.start && loose[i].end <= range.end)
            loose[i] = loose[--loose_count];
}

static long unmap_for_target(const struct call *call)
{
    struct range range = range_of(call->argument[0], call->argument[1]);
    for (struct retained *r = retained; !agent.doom && r < retained + retained_count; r++) {
        if (r->state == USED && same(r->range, range)) {
            r->state = HIDDEN;
            return protect(range, PROT_NONE);
        }
    }
    if (view_unmap(range))
        return 0;
    if (prepare(range, PROT_NONE)) {
        if (!agent.retain)
            agent_doom(DOOM_ASKED);
        if (alter(range, PROT_NONE))
            return protect(range, PROT_NONE);
    }
    long result = agent_forward(call);
    if (result == 0)
        forget_loose(range);
    return result;
}

static long protect_for_target(const struct call *call)
{
    struct range range = range_of(call->argument[0], call->argument[1]);
    if (prepare(range, (int)call->argument[2]))
        alter(range, (int)call->argument[2]);
    long result = agent_forward(call);
    report_code(result, call->argument[2]);
    return result;
}

static long remap(const struct call *call)
{
    const long *argument = call->argument;
    struct range old = range_of(argument[0], argument[1]);
    if (prepare(old, PROT_NONE) ||
        (argument[3] & MREMAP_FIXED && prepare(range_of(argument[4], argument[2]), PROT_NONE)))
        agent_doom(DOOM_MEMORY);
    long address = agent_forward(call);
    if (address >= 0 && !(argument[3] & ~(MREMAP_MAYMOVE | MREMAP_FIXED)))
        forget_loose(old);
    if (address >= 0)
        add_loose(range_of(address, argument[2]));
    if (address >= 0 && ORDERS->translated)
        runtime_mapped((uint64_t)address, range_of(address, argument[2]).end, -1, 0);
    return address;
}

/* Dropping anonymous pages of the snapshot, as each thread does with its stack, only zeroes them.
 */
static bool zero_in_place(struct range range)
{
    const struct area *area = area_from(range.start);
    for (size_t i = 0; i < altered_count; i++)
        if (range_overlaps(range, altered[i].range))
            return false;
    if (!agent.retain || agent.doom || area == ORDERS->areas + ORDERS->area_count ||
        range.start % PAGE || range.start < area->start || range.end > area->end ||
        area->kind != AREA_ANONYMOUS || area->protection != READ_WRITE)
        return false;
    pages_zero(range);
    return !agent.doom;
}

static long advise(const struct call *call)
{
    int advice = (int)call->argument[2];
    bool harmless = advice <= MADV_WILLNEED || (advice >= MADV_HUGEPAGE && advice <= MADV_DODUMP);
    if (advice == MADV_DONTNEED && zero_in_place(range_of(call->argument[0], call->argument[1])))
        return 0;
    if (!harmless && prepare(range_of(call->argument[0], call->argument[1]), PROT_NONE))
        agent_doom(DOOM_MEMORY);
    return agent_forward(call);
}

static long change(const struct call *call)
{
    switch (call->number) {
    case SYS_brk:
        return move_break((uint64_t)call->argument[0]);
    case SYS_mmap:
        return map(call);
    case SYS_munmap:
        return unmap_for_target(call);
    case SYS_mprotect:
        return protect_for_target(call);
    case SYS_mremap:
        return remap(call);
    default:
        return advise(call);
    }
}

long mappings_change(const struct call *call)
{
    bool locked = threads_lock();
    long result = change(call);
    threads_unlock(locked);
    return result;
}

/* Give back heap that no recent run has needed: it could hide an overflow from the next. */
static void reset_heap(void)
{
    heap.needed = MAX(heap.needed, heap.highest);
    if (++heap.idle == IDLE_LIMIT) {
        if (page_up(heap.needed) < page_up(heap.real)) {
            heap.real = (uint64_t)sys(SYS_brk, heap.needed);
            retained_changed = true;
        }
        heap.idle = 0;
        heap.needed = 0;
    }
    heap.now = heap.highest = heap.start;
}

void mappings_realize(void)
{
    add_loose(view_realize(RANGE_ALL));
}

void mappings_reset(void)
{
    view_reset();
    while (loose_count)
        unmap(loose[--loose_count]);
    while (altered_count) {
        const struct altered *part = &altered[--altered_count];
        if (protect(part->range, part->protection) < 0)
            agent_doom(DOOM_MEMORY);
    }
    reset_heap();

    struct range ranges[RETAINED_LIMIT + 1] = {{page_up(heap.start), page_up(heap.real)}};
    size_t count = 1;
    for (size_t i = retained_count; i--;) {
        struct retained *r = &retained[i];
        r->idle = r->state == FREE ? r->idle + 1 : 0;
        if (r->idle > IDLE_LIMIT) {
            unmap(r->range);
            *r = retained[--retained_count];
            retained_changed = true;
            continue;
        }
        if (r->state == HIDDEN)
            protect(r->range, READ_WRITE);
        r->state = FREE;
        ranges[count++] = r->range;
    }
    pages_restore(ranges, count, retained_changed);
    retained_changed = false;
}
