#include "fuzz/crash/origin_group.h"

#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include "fuzz/crash/own_code.h"
#include "props/symbols.h"

/* Enough for a wrapper of malloc(), a constructor and its caller. */
#define ALLOCATION_FRAMES   3
#define LONGEST_INSTRUCTION 15

static void mix(struct crash *crash, const struct frame *frame, uint64_t address)
{
    const char *name = frame->module->name;
    crash->signature = XXH3_64bits_withSeed(name, strlen(name), crash->signature + address);
}

/* The containers of C++ and Rust are compiled into the program, and allocate for all of it. */
static bool counts(const struct frame *frame)
{
    static const char *const prefixes[] = {"_ZNSt", "_ZNKSt", "_ZSt",     "_ZN9__gnu_cxx",
                                           "_Zn",   "__rdl_", "_ZN5alloc"};
    for (size_t i = 0; frame->symbol && i < COUNT_OF(prefixes); i++)
        if (strncmp(frame->symbol, prefixes[i], strlen(prefixes[i])) == 0)
            return false;
    /* An allocator that is displaced may lose blocks of its own as it starts. */
    return frame_is_own(frame) &&
           (module_is_program(frame->module) || !symbols_export(frame->module, "malloc"));
}

static const struct frame *first_counted(const frame_list *frames)
{
    array_each (frame, frames)
        if (counts(frame))
            return frame;
    return NULL;
}

/* How deep a recursion had gone makes no difference. */
static void mix_allocation(struct crash *crash)
{
    const struct frame *chosen[ALLOCATION_FRAMES];
    size_t count = 0;
    array_each (frame, &crash->allocation) {
        bool is_new = count < ALLOCATION_FRAMES && counts(frame);
        for (size_t i = 0; i < count; i++)
            is_new &= !frame_is_same_function(chosen[i], frame);
        if (is_new)
            chosen[count++] = frame;
    }
    for (size_t i = 0; i < count; i++)
        mix(crash, chosen[i], i + 1 < ALLOCATION_FRAMES ? chosen[i]->address : chosen[i]->function);
}

/* A frame has many variables. They are told apart by where its function was when it used them. */
static void mix_frame(struct crash *crash, const struct frame *owner)
{
    uint64_t address = owner->function;
    array_each (frame, &crash->stack.frames)
        if (frame_is_same_function(frame, owner)) {
            address = frame->address;
            break;
        }
    mix(crash, owner, address);
}

/* A read that strays finds memory that its program never set, and is no second bug for that. A
 * watchpoint stops after the instruction. */
static bool is_bad_access(const struct frame *use, const struct crash *found)
{
    for (; found; found = found->later) {
        const struct frame *access = first_counted(&found->stack.frames);
        if (found->check & CHECKS_OF_ACCESSES && !crash_is_write(found) && access &&
            frame_is_same_function(access, use) &&
            use->address - access->address <= (use->interrupted ? LONGEST_INSTRUCTION : 0))
            return true;
    }
    return false;
}

bool origin_group(struct crash *crash, enum check check, bool in_frame, const struct crash *found)
{
    const struct frame *origin = first_counted(&crash->allocation);
    const struct frame *use = first_counted(&crash->stack.frames) ?: crash->stack.frames.items;
    if (!origin || !crash->stack.frames.count ||
        (check != CHECK_LEAK && is_bad_access(use, found)) ||
        (in_frame && !frame_is_own(crash->allocation.items)))
        return false;
    snprintf(crash->kind, sizeof crash->kind, "%s",
             check == CHECK_LEAK ? "memory-leak" : "uninitialized-memory");
    crash->result = (struct run_result){OUTCOME_CRASH, .ns = crash->result.ns};
    crash->check = check;
    crash->took_input = true;
    crash->grouping = GROUP_BY_PLACE;
    crash->place = *use;
    crash->signature = XXH3_64bits(crash->kind, strlen(crash->kind));
    if (in_frame)
        mix_frame(crash, crash->allocation.items);
    else
        mix_allocation(crash);
    for (; found; found = found->later)
        if (found->signature == crash->signature)
            return false;
    return true;
}
