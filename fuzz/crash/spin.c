#include "fuzz/crash/spin.h"

#include "fuzz/crash/crash_group.h"
#include "fuzz/crash/loop_head.h"
#include "fuzz/crash/own_code.h"
#include "fuzz/crash/probe.h"
#include "props/module.h"
#include "util/alloc.h"

#define DEEPER_PASSES  500
#define CLIMB_LIMIT    64
#define FUNCTION_LIMIT (256 * KIB)
/* A process that has so much, and gains so much while it is probed, is soon at the limit. */
#define LARGE_MEMORY (64 * MIB)
#define FAST_GROWTH  (8 * MIB)

static void unwind(struct crash *crash, const struct probe *probe)
{
    crash->moment.registers = probe->registers;
    stack_unwind(&crash->stack, &crash->moment.registers);
}

/* Whether the innermost frame returns within a turn. Deeper calls may pass the same address. */
static bool returns(struct probe *probe, uint64_t return_address)
{
    uint64_t depth = probe->registers.rsp;
    probe_begin_turn(probe);
    probe_plant(probe, return_address);
    for (int passes = 0; passes < DEEPER_PASSES && probe_run(probe); passes++) {
        if (probe->registers.rsp > depth)
            return true;
        probe_step(probe);
        probe_plant(probe, return_address);
    }
    probe_clear(probe);
    return false;
}

/* Leave the stack with the first frame that does not return on top. */
static void climb(struct crash *crash, struct probe *probe)
{
    const frame_list *frames = &crash->stack.frames;
    unwind(crash, probe);
    for (int i = 0; i < CLIMB_LIMIT && frames->count > 1 && returns(probe, frames->items[1].pc);
         i++)
        unwind(crash, probe);
}

static void mark_taken(struct probe *probe, step_list *steps)
{
    array_each (step, steps)
        probe_plant(probe, step->address);
    probe_begin_turn(probe);
    for (uint64_t address; (address = probe_run(probe));)
        loop_head_step(steps, address)->taken = true;
    probe_clear(probe);
}

static size_t calls_of(const frame_list *frames, const struct frame *function)
{
    size_t calls = 0;
    array_each (frame, frames)
        calls += frame->module == function->module && frame->function == function->function;
    return calls;
}

/* The cause is the function by which the recursion is entered. */
static void blame_recursion(struct crash *crash)
{
    const frame_list *frames = &crash->stack.frames;
    const struct frame *outermost = frames->items;
    array_each (frame, frames)
        if (frame_is_own(frame) && calls_of(frames, frame) > 1)
            outermost = frame;
    uint64_t inner = outermost->pc - !outermost->interrupted;
    crash->place =
        stack_frame_at(&crash->stack, inner - (outermost->address - outermost->function), true);
    crash->grouping = GROUP_BY_PLACE;
    crash->activity = "keeps calling itself";
}

static void blame_loop(struct crash *crash, struct probe *probe, const step_list *steps,
                       const struct step *head)
{
    crash->place = stack_frame_at(&crash->stack, head->address, true);
    crash->grouping = GROUP_BY_PLACE;
    crash->activity = "spins in a loop";
    array_each (step, steps)
        if (step->taken)
            array_push(&crash->loop, step->address - (head->address - crash->place.address));
    probe_plant(probe, head->address);
    probe_begin_turn(probe);
    if (probe_run(probe))
        unwind(crash, probe);
}

static bool is_in_system_call(const struct crash *crash)
{
    return (int64_t)crash->moment.registers.orig_rax >= 0;
}

static void find_loop(struct crash *crash, struct probe *probe)
{
    const struct frame *top = crash->stack.frames.items;
    crash->activity = is_in_system_call(crash) ? "waits in a system call" : "stays in one call";
    struct extent function = stack_function(&crash->stack, top);
    if (!frame_is_own(top) || function.end - function.start > FUNCTION_LIMIT)
        return;
    struct bytes code = module_bytes(top->module, top->address - (top->pc - function.start));
    code.size = MIN(code.size, function.end - function.start);
    step_list steps = {0};
    loop_head_decode(&steps, code, function.start);
    mark_taken(probe, &steps);
    const struct step *head = loop_head_find(&steps);
    if (head && head == steps.items && calls_of(&crash->stack.frames, top) > 1)
        blame_recursion(crash);
    else if (head && !(is_in_system_call(crash) && head->flow.kind == FLOW_SYSCALL))
        blame_loop(crash, probe, &steps, head);
    array_free(&steps);
}

bool spin_explain(struct crash *crash, struct plain *plain, struct program *program)
{
    struct probe probe;
    bool grows = false;
    if (probe_open(&probe, &plain->tracees)) {
        uint64_t resident = probe_resident(&probe);
        stack_open(&crash->stack, program, probe.thread);
        climb(crash, &probe);
        find_loop(crash, &probe);
        grows = resident > LARGE_MEMORY && probe_resident(&probe) > resident + FAST_GROWTH;
    }
    if (probe.thread && !probe.lost) {
        crash->errors = alloc_format("%s", plain->errors);
        crash_name_runaway(crash);
        crash_group(crash);
    }
    probe_close(&probe);
    return grows;
}
