#include "fuzz/crash/crash_group.h"

#include <string.h>
#include <sys/mman.h>
#include <xxhash.h>

#include "fuzz/crash/helper.h"
#include "fuzz/crash/own_code.h"
#include "props/instruction.h"
#include "util/alloc.h"

#define GROUP_FRAMES  3
#define MAKING_FRAMES 2
/* Where a stripped program holds its runtime, this many frames reach past abort() and its like. */
#define BLIND_FRAMES 12
/* In bytes of code. */
#define LARGE_FUNCTION 1024
/* An access so far from its block has no wrong bound, but a wild offset. */
#define WILD_DISTANCE MIB
/* A function that is on the stack this often has run away. */
#define RECURSION_DEPTH     4
#define OUTER_STACK_BYTES   MIB
#define SMASHED_FRAME_WORDS 8192

static void mix_text(struct crash *crash, const char *text, uint64_t number)
{
    crash->signature = XXH3_64bits_withSeed(text, strlen(text), crash->signature + number);
}

static void mix(struct crash *crash, const struct frame *frame, uint64_t address)
{
    mix_text(crash, frame->module ? frame->module->name : "", address);
}

/* An unrolled loop can fault at any of its copies of one access, so the next branch stands for
 * them all. */
static uint64_t end_of_block(const struct frame *frame)
{
    struct flow flow;
    uint64_t address = frame->address;
    while (frame->interrupted && frame->module &&
           instruction_flow(&flow, module_bytes(frame->module, address), address) &&
           flow.kind == FLOW_NEXT)
        address = flow.next;
    return address;
}

/* A sanitizer's report lists the stack from the faulty access on, as "#0 0x55...". */
static size_t first_reported_frame(const struct crash *crash)
{
    const frame_list *frames = &crash->stack.frames;
    const char *report = strstr(crash->errors, "    #0 0x");
    const char *end = report ? strstr(report, "\n\n") : NULL;
    for (size_t i = 0; end && i < frames->count; i++) {
        AUTO_FREE char *word = alloc_format(" 0x%lx ", frames->items[i].pc - 1);
        if (memmem(report, (size_t)(end - report), word, strlen(word)))
            return i;
    }
    return 0;
}

static bool is_in_rust_library(const char *place)
{
    return strncmp(place, "/rustc/", 7) == 0 || strncmp(place, "library/", 8) == 0;
}

/* The frames count from number `first` on. */
static void group_by_frames(struct crash *crash, size_t first, size_t most)
{
    const frame_list *frames = &crash->stack.frames;
    const struct frame *chosen[BLIND_FRAMES], *top = frames->items;
    /* A panic's own frames are many, and can seldom be told from the program's. */
    bool blind = strcmp(crash->kind, "panic") == 0 ||
                 (!crash->check && !moment_is_fault(&crash->moment) && frame_is_own(top));
    size_t count = 0, wanted = blind ? BLIND_FRAMES : most;
    for (size_t i = first; i < frames->count && count < wanted; i++) {
        /* How deep a recursion had gone makes no difference. */
        bool counts = frame_is_own(&frames->items[i]);
        for (size_t j = 0; j < count; j++)
            counts &= !frame_is_same_function(chosen[j], &frames->items[i]);
        if (counts)
            chosen[count++] = &frames->items[i];
    }
    if (!count)
        chosen[count++] = top;
    crash->place = *chosen[0];
    if (!blind && frame_is_own(chosen[0])) {
        free(crash->stated_place);
        crash->stated_place = NULL;
    }
    if (crash->stated_place) {
        crash->signature = XXH3_64bits(crash->stated_place, strlen(crash->stated_place));
        if (crash->followed_by)
            mix_text(crash, crash->followed_by, 0);
        /* One line of the library panics for the mistakes of all its callers. */
        if (!is_in_rust_library(crash->stated_place))
            return;
    }
    for (size_t i = 0; i < count; i++)
        mix(crash, chosen[i], i + 1 < wanted ? end_of_block(chosen[i]) : chosen[i]->function);
}

/* The first function that has allocated may be no more than xmalloc(). */
static void group_by_helper(struct crash *crash, const struct helper *helper)
{
    const frame_list *frames = &crash->stack.frames;
    mix(crash, &helper->loop, helper->loop.module ? helper->loop.address : 0);
    if (helper->caller < frames->items + frames->count)
        mix(crash, helper->caller, helper->caller->address);
    size_t count = 0;
    array_each (maker, &crash->allocation)
        if (frame_is_own(maker) && count++ < MAKING_FRAMES)
            mix(crash, maker, maker->function);
    if (!helper->loop.module)
        crash->place = *helper->caller;
}

static bool recurs(const frame_list *frames, const struct frame *function)
{
    size_t calls = 0;
    array_each (frame, frames)
        calls += frame->module && frame_is_same_function(frame, function);
    return calls >= RECURSION_DEPTH;
}

/* The stack may end anywhere in a cycle of functions, and a parser has several cycles. What they
 * share is the function by which they are entered, which is found from the stack's far end. */
static bool find_recursion(struct crash *crash)
{
    const struct stack *stack = &crash->stack;
    const struct mapping *mapping = stack->layout.mappings.items;
    const struct mapping *end = mapping + stack->layout.mappings.count;
    while (mapping < end &&
           (mapping->end <= crash->moment.registers.rsp || !(mapping->protection & PROT_WRITE)))
        mapping++;
    if (mapping == end)
        return false;
    for (uint64_t depth = sizeof depth; depth < OUTER_STACK_BYTES; depth += sizeof depth) {
        uint64_t word = stack_word(stack, mapping->end - depth);
        if (!stack_is_return_address(stack, word))
            continue;
        crash->place = stack_frame_at(stack, word, false);
        if (recurs(&stack->frames, &crash->place))
            return true;
    }
    return false;
}

static struct frame find_victim(const struct crash *crash)
{
    const struct stack *stack = &crash->stack;
    const struct frame *victim = NULL;
    array_each (frame, &stack->frames)
        if (frame_is_own(frame) && (!victim || (stack->smashed && moment_is_fault(&crash->moment))))
            victim = frame;
    if (victim && !crash->strayed && stack_is_code(stack, stack->frames.items[0].pc))
        return *victim;
    /* It has returned, but below its frame lies the return address of its last call. */
    for (uint64_t i = 2; i < SMASHED_FRAME_WORDS; i++) {
        uint64_t word = stack_word(stack, crash->moment.registers.rsp - i * sizeof word);
        if (!stack_is_return_address(stack, word))
            continue;
        struct frame frame = stack_frame_at(stack, word, false);
        if (frame_is_own(&frame))
            return frame;
    }
    return (struct frame){stack->frames.items[0].pc, true};
}

const char *crash_group_class(const char *kind)
{
    /* One bad index can reach past a block, into a freed one or into no memory at all. */
    return strstr(kind, "-read") ?: strstr(kind, "-write") ?: kind;
}

/* Whatever overruns a frame does so for one place in its function. */
static void group_by_owner(struct crash *crash)
{
    const struct frame *owner = &crash->overrun.owner;
    uint64_t loop = owner->interrupted && crash_is_write(crash) ? helper_loop(crash, owner) : 0;
    mix(crash, owner, loop ?: end_of_block(owner));
    if (!frame_is_own(&crash->place))
        crash->place = *owner;
}

static void start_signature(struct crash *crash, const char *kind)
{
    crash->signature = XXH3_64bits(kind, strlen(kind));
}

/* Mix in as few of the top frames as say all that matters, and return whether that is fewer than
 * usual. It makes no difference who has called a function that misuses a block of its own making,
 * or one that faults by itself and is too large to be a mere accessor. */
static bool mix_telling_frames(struct crash *crash)
{
    const struct frame *top = crash->stack.frames.items, *last = NULL;
    struct extent code = stack_function(&crash->stack, top);
    size_t count = 0;
    array_each (frame, &crash->stack.frames) {
        if (!frame_is_own(frame) || (last && frame_is_same_function(last, frame)))
            continue;
        if (++count == GROUP_FRAMES)
            break;
        mix(crash, frame, end_of_block(frame));
        if (helper_is_owner(crash, frame) ||
            (frame == top && code.end - code.start >= LARGE_FUNCTION))
            return true;
        last = frame;
    }
    return false;
}

/* A function that has made a wild pointer may hand it to one accessor in many places. */
static bool mix_wild_read(struct crash *crash)
{
    const frame_list *frames = &crash->stack.frames;
    uint64_t offset = crash->address - crash->block.start;
    if (crash->block.state == BLOCK_NONE || crash_is_write(crash) || frames->count < 2 ||
        !frame_is_own(frames->items) || !frame_is_own(&frames->items[1]) ||
        offset + WILD_DISTANCE < crash->block.size + 2 * WILD_DISTANCE)
        return false;
    mix(crash, frames->items, end_of_block(frames->items));
    mix(crash, &frames->items[1], frames->items[1].function);
    return true;
}

static void group_access(struct crash *crash)
{
    start_signature(crash, crash_is_write(crash) ? "-write" : crash_group_class(crash->kind));
    uint64_t start = crash->signature;
    group_by_frames(crash, 0, GROUP_FRAMES);
    uint64_t usual = crash->signature;
    crash->signature = start + 1;
    uint64_t shorter = mix_telling_frames(crash) ? crash->signature : 0;
    crash->signature = start + 3;
    if (!shorter && mix_wild_read(crash))
        shorter = crash->signature;
    crash->signature = start + 2;
    crash->alias = shorter ?: usual;
    struct helper helper;
    if (crash->check == CHECK_STACK) {
        group_by_owner(crash);
    } else if (helper_find(&helper, crash)) {
        group_by_helper(crash, &helper);
    } else {
        crash->signature = usual;
        crash->alias = shorter;
    }
}

static bool is_access(const struct crash *crash)
{
    if (crash->check)
        return crash->check & CHECKS_OF_ACCESSES;
    return strcmp(crash->kind, "segv-read") == 0 || strcmp(crash->kind, "segv-write") == 0 ||
           strcmp(crash->kind, "sigfpe") == 0;
}

void crash_group(struct crash *crash)
{
    start_signature(crash, crash_group_class(crash->kind));
    if (crash->grouping == GROUP_BY_VICTIM) {
        crash->place = find_victim(crash);
        mix(crash, &crash->place, crash->place.function);
    } else if (crash->grouping == GROUP_BY_RECURSION && find_recursion(crash)) {
        mix(crash, &crash->place, crash->place.function);
    } else if (crash->grouping == GROUP_BY_ALLOCATION) {
        crash->place = stack_frame_at(&crash->stack, crash->block.allocated_by, false);
        mix(crash, &crash->place, crash->place.address);
    } else if (crash->grouping == GROUP_BY_PLACE) {
        mix(crash, &crash->place, crash->place.address);
    } else if (is_access(crash) && !first_reported_frame(crash)) {
        group_access(crash);
    } else {
        group_by_frames(crash, first_reported_frame(crash), GROUP_FRAMES);
    }
}
