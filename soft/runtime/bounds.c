#include "soft/runtime/bounds.h"

#include "forkserver/agent/base/link.h"
#include "forkserver/heap/fast/shadow.h"

#define WORD        ((uint64_t)8)
#define RED_ZONE    128         /* below the stack pointer */
#define STACK_REACH (64 * MIB)  /* above it */
#define SCAN_LIMIT  MIB         /* of a range on the stack */
#define SHORT_RANGE 256         /* has its shadow read, in place of a search for its block */
#define FRAME_REACH (256 * KIB) /* in which return addresses are looked for */

/* Collectors and generated code use whole slots rightly, and must leave room for other suspects. */
#define WHOLE_SLOT_LIMIT 4

#define CONTEXT_FRAMES 2
#define CONTEXT_REACH  512 /* bytes of the stack */

#define CHECKS (&SOFT_REPORTS->checks)

static uint64_t told[SIGHTING_LIMIT];
static size_t told_count, whole_slots;

void bounds_begin_run(void)
{
    told_count = whole_slots = 0;
}

static uint64_t shadow_word(uint64_t address)
{
    return *(const uint64_t *)shadow_of(address);
}

static bool holds_return_address(uint64_t address)
{
    return shadow_word(address) == poison_word(POISON_RETURN);
}

/* The offset of the first poisoned byte, or at least `size`. */
static uint64_t find_poison(uint64_t address, uint64_t size)
{
    for (uint64_t done = 0; done < size; done += WORD) {
        uint64_t word = shadow_word(address + done);
        if (word)
            return done + (uint64_t)__builtin_ctzl(word) / 8;
    }
    return size;
}

static uint64_t read_word(uint64_t address)
{
    uint64_t word = 0;
    sys_copy(&word, (void *)address, sizeof word);
    return word;
}

/* Returns whether this run has yet to tell of it. A loop comes here for each of its bytes. */
static bool is_news(const struct accessor *accessor, uint64_t caller, enum suspect_kind kind)
{
    uint64_t mark = accessor->instruction * 0x9e3779b97f4a7c15 + caller * SUSPECT_KIND_COUNT + kind;
    for (size_t i = 0; i < told_count; i++)
        if (told[i] == mark)
            return false;
    if (told_count == SIGHTING_LIMIT)
        return false;
    told[told_count++] = mark;
    return true;
}

/* Tells apart the uses of a helper, by the innermost return addresses. */
static uint64_t context_of(uint64_t stack_pointer)
{
    uint64_t context = 0, slot = stack_pointer / WORD * WORD;
    for (size_t count = 0; count < CONTEXT_FRAMES && slot < stack_pointer + CONTEXT_REACH;
         slot += WORD)
        if (holds_return_address(slot))
            context += read_word(slot) << ++count;
    return context;
}

/* The poison shows the stack without any unwinding. Frames above an overflow may be spoiled. */
static void add_frames(struct sighting *seen)
{
    bool on_stack = seen->kind == SUSPECT_STACK;
    uint64_t start = seen->stack_pointer / WORD * WORD;
    uint64_t end = on_stack ? seen->object : start + FRAME_REACH;
    size_t count = 0;
    seen->victim = on_stack ? seen->instruction : 0;
    for (uint64_t slot = start; slot < end && (on_stack || count < SIGHTING_FRAMES); slot += WORD) {
        if (!holds_return_address(slot))
            continue;
        if (count < SIGHTING_FRAMES)
            seen->frames[count++] = read_word(slot);
        if (on_stack)
            seen->victim = read_word(slot) - 1;
    }
    for (uint64_t slot = end; on_stack && !seen->slot && slot < end + FRAME_REACH; slot += WORD) {
        if (holds_return_address(slot)) {
            seen->returns_to = read_word(slot);
            seen->slot = (int64_t)(end - slot - WORD);
        }
    }
}

/* Returns whether it was news. */
static bool tell(const struct accessor *accessor, struct sighting seen)
{
    if (!seen.caller && accessor->routine)
        seen.caller = read_word(accessor->stack_pointer);
    /* An overflow on the stack changes those as it goes. */
    uint64_t context = seen.kind == SUSPECT_STACK ? 0 : context_of(accessor->stack_pointer);
    if (!(SOFT_ORDERS->checks & suspect_kind_check(seen.kind)) ||
        !is_news(accessor, seen.caller + context, seen.kind))
        return false;
    seen.actor = accessor->actor;
    seen.routine = accessor->routine;
    seen.instruction = accessor->instruction;
    seen.stack_pointer = accessor->stack_pointer;
    add_frames(&seen);
    link_lock();
    CHECKS->sighting = seen;
    SOFT_REPORTS->request.kind = GATE_CHECK;
    link_request(REQUEST_TRACER);
    link_unlock();
    return true;
}

static void describe_block(struct sighting *seen, const struct fast_block *block)
{
    seen->object = fast_block_start(block);
    seen->object_size = block->size;
    seen->allocated_by = block->allocated_by;
    seen->freed_by = block->freed_by;
}

/* Returns false if the access lies within a live block. Otherwise it belongs to the nearest. */
static bool judge_heap(struct sighting *seen)
{
    uint32_t index = fast_heap_find(seen->address);
    const struct fast_block *block = &FAST_HEAP->blocks[index];
    uint64_t end = fast_block_start(block) + block->size;
    bool starts_inside = index && seen->address < end;
    if (starts_inside && !block->freed_by && seen->size <= end - seen->address)
        return false;
    seen->kind = SUSPECT_HEAP_OVERFLOW;
    seen->first_bad = starts_inside && !block->freed_by ? end : seen->address;
    if (!starts_inside && index < FAST_HEAP->count &&
        (!index || fast_block_start(block + 1) - seen->address <= seen->address - end)) {
        seen->kind = SUSPECT_HEAP_UNDERFLOW;
        block++;
    }
    if (block->freed_by)
        seen->kind = SUSPECT_USE_AFTER_FREE;
    describe_block(seen, block);
    return true;
}

/* Compilers check a canary in too many ways for all to be seen. So its poison is taken away when
 * the slot is found to hold something else. Returns whether it was. */
static bool clear_old_canary(uint64_t slot)
{
    uint64_t canary;
    if (*shadow_of(slot) != POISON_CANARY)
        return false;
    __asm__("mov %%fs:%c1, %0" : "=r"(canary) : "i"(CANARY_OFFSET));
    if (read_word(slot) == canary)
        return false;
    *(uint64_t *)shadow_of(slot) = 0;
    return true;
}

/* Returns false unless the access meets a slot of a frame. */
static bool judge_stack(struct sighting *seen)
{
    if (seen->address - (seen->stack_pointer - RED_ZONE) > STACK_REACH)
        return false;
    uint64_t size = MIN(seen->size, SCAN_LIMIT), offset = find_poison(seen->address, size);
    seen->kind = SUSPECT_STACK;
    seen->first_bad = seen->address + offset;
    seen->object = seen->first_bad / WORD * WORD;
    seen->object_size = WORD;
    if (offset < size && seen->actor != ACTOR_KERNEL && clear_old_canary(seen->object))
        return judge_stack(seen);
    return offset < size && *shadow_of(seen->first_bad) >= POISON_CANARY &&
           seen->first_bad >= seen->stack_pointer;
}

static bool judge_global(struct sighting *seen)
{
    const struct global *low = CHECKS->globals;
    size_t count = MIN(CHECKS->global_count, GLOBAL_LIMIT);
    if (!count || seen->address >= low[count - 1].end)
        return false;
    for (; count > 1; count -= count / 2)
        low += low[count / 2].start <= seen->address ? count / 2 : 0;
    seen->kind = SUSPECT_GLOBAL;
    seen->first_bad = low->end;
    seen->object = low->start;
    seen->object_size = low->end - low->start;
    return seen->address - low->start < seen->object_size && seen->size > low->end - seen->address;
}

void bounds_check_access(const struct accessor *accessor, uint64_t address, uint64_t size,
                         bool writes)
{
    struct sighting seen = {.writes = writes,
                            .address = address,
                            .size = size,
                            .stack_pointer = accessor->stack_pointer};
    if (fast_heap_holds(address) && judge_heap(&seen)) {
        /* Code that knows its block to be aligned may load the whole word in which that ends. */
        if (writes || size < WORD || address % size || seen.first_bad == address)
            tell(accessor, seen);
    } else if (judge_stack(&seen)) {
        bool is_whole = size == WORD && address == seen.object;
        if (!is_whole || (!accessor->may_unwind && whole_slots < WHOLE_SLOT_LIMIT))
            whole_slots += tell(accessor, seen) && is_whole;
    }
}

/* Not inlined, so that the common range pays nothing for the record. */
__attribute__((noinline)) static void judge_range(const struct accessor *accessor, uint64_t address,
                                                  uint64_t size, bool writes)
{
    struct sighting seen;
    seen.actor = accessor->actor;
    seen.address = address;
    seen.size = size;
    seen.stack_pointer = accessor->stack_pointer;
    bool (*judge)(struct sighting *) = fast_heap_holds(address) ? judge_heap
                                       : address - (seen.stack_pointer - RED_ZONE) <= STACK_REACH
                                           ? judge_stack
                                           : judge_global;
    /* What starts on a slot is an unwinder's or a collector's. */
    if (!judge(&seen) || (seen.kind == SUSPECT_STACK && seen.object == address))
        return;
    seen = (struct sighting){.actor = accessor->actor,
                             .writes = writes,
                             .address = address,
                             .size = size,
                             .stack_pointer = accessor->stack_pointer};
    judge(&seen);
    tell(accessor, seen);
}

void bounds_check_range(const struct accessor *accessor, uint64_t address, uint64_t size,
                        bool writes)
{
    bool is_clean =
        fast_heap_holds(address) && size <= SHORT_RANGE && find_poison(address, size) >= size;
    if (size && !is_clean)
        judge_range(accessor, address, size, writes);
}

void bounds_note_bad_free(uint64_t address, uint64_t caller, uint64_t stack_pointer)
{
    struct sighting seen = {SUSPECT_INVALID_FREE, .writes = true, .caller = caller,
                            .address = address, .first_bad = address};
    uint32_t index = fast_heap_holds(address) ? fast_heap_find(address) : 0;
    if (index)
        describe_block(&seen, &FAST_HEAP->blocks[index]);
    if (index && seen.object == address)
        seen.kind = SUSPECT_DOUBLE_FREE;
    tell(&(struct accessor){ACTOR_ROUTINE, .stack_pointer = stack_pointer}, seen);
}

/* A longer way is one to another stack. Only words with poison are written, so that no page is
 * dirtied for nothing. */
void bounds_clear_frames(uint64_t start, uint64_t end)
{
    if (end - start > SCAN_LIMIT)
        return;
    for (uint64_t slot = start / WORD * WORD; slot < end; slot += WORD)
        if (*shadow_of(slot) >= POISON_CANARY)
            *(uint64_t *)shadow_of(slot) = 0;
}
