#include "fuzz/crash/inspection.h"

#include <stdio.h>
#include <sys/wait.h>

#include "fuzz/crash/crash_group.h"
#include "fuzz/crash/crash_kind.h"
#include "fuzz/crash/dialogue.h"
#include "fuzz/crash/handled_fault.h"
#include "util/alloc.h"

static void begins(void *context, pid_t thread, bool is_program)
{
    struct inspection *inspection = context;
    if (inspection->follows_panics)
        rust_panics_begin(&inspection->panics, thread, is_program);
    if (inspection->follower)
        inspection->follower->begins(inspection->follower, thread, is_program);
}

static void breaks(void *context, pid_t thread, const struct user_regs_struct *registers)
{
    struct inspection *inspection = context;
    rust_panics_break(&inspection->panics, thread, registers);
}

static bool ends(void *context, const struct ending *ending)
{
    struct inspection *inspection = context;
    enum rust_end rust = rust_panics_judge(&inspection->panics, ending).end;
    if (rust == RUST_PANIC)
        return true;
    bool as_panic = ending->wait_status == W_EXITCODE(RUST_PANIC_EXIT, 0);
    bool is_known = rust == RUST_NO_PANIC || rust_panics_follows_all(&inspection->panics);
    inspection->false_alarm |= as_panic && is_known;
    if (rust == RUST_UNKNOWN && as_panic && inspection->follows_panics && !inspection->packed_entry)
        inspection->packed_entry =
            rust_panics_find_packed(&inspection->panics, ending->before.thread);
    if (!handled_fault_is_possible(ending))
        return false;
    struct stack stack;
    stack_open(&stack, inspection->panics.program, ending->before.thread);
    stack_unwind(&stack, &ending->moment.registers);
    bool in_handler = handled_fault_find(&stack, ending);
    stack_close(&stack);
    inspection->false_alarm |= !in_handler;
    return in_handler;
}

static bool stops(void *context, const struct tracee_stop *stop)
{
    struct inspection *inspection = context;
    if (inspection->follower)
        return follower_see(inspection->follower, stop);
    growth_follow(&inspection->growth, stop);
    return false;
}

void inspection_add_follower(struct inspection *inspection, struct follower *follower,
                             struct plain *plain)
{
    follower->plain = plain;
    follower->program = inspection->panics.program;
    inspection->follower = follower;
    inspection->observer.stops = stops;
}

void inspection_follow_growth(struct inspection *inspection, const struct plain *plain)
{
    inspection->growth = (struct growth){inspection->panics.program, plain};
    inspection->observer.stops = stops;
}

void inspection_start(struct inspection *inspection, struct program *program, bool follows_panics)
{
    *inspection =
        (struct inspection){{inspection, begins, breaks, ends}, {program}, follows_panics};
}

void inspection_stop(struct inspection *inspection)
{
    rust_panics_free(&inspection->panics);
    growth_free(&inspection->growth);
}

static void copy_frames(frame_list *to, const frame_list *from)
{
    to->count = 0;
    array_each (frame, from)
        array_push(to, *frame);
}

static char *copy_text(const char *text)
{
    return text ? alloc_format("%s", text) : NULL;
}

static void record_panic(struct crash *crash, const struct rust_verdict *verdict)
{
    snprintf(crash->kind, sizeof crash->kind, "panic");
    crash->moment = (struct moment){.registers = verdict->cause->registers};
    copy_frames(&crash->stack.frames, &verdict->cause->frames);
    crash->stated_place = copy_text(verdict->cause->place);
    crash->followed_by = copy_text(verdict->followed_by);
}

static void record_crash(struct inspection *inspection, const struct plain *plain,
                         struct crash *crash)
{
    const struct ending *ending = &plain->ending;
    crash->plain_wait_status = ending->wait_status;
    crash->moment = ending->moment;
    crash->errors = copy_text(plain->errors);
    stack_open(&crash->stack, inspection->panics.program, ending->before.thread);
    stack_unwind(&crash->stack, &crash->moment.registers);

    const struct moment *handled = handled_fault_find(&crash->stack, ending);
    if (handled) {
        crash->moment = *handled;
        stack_unwind(&crash->stack, &crash->moment.registers);
        if (!crash->result.status)
            crash->result.status = handled->signal.si_signo;
    }
    struct rust_verdict rust = rust_panics_judge(&inspection->panics, ending);
    if (rust.end == RUST_PANIC && !moment_is_fault(&crash->moment))
        record_panic(crash, &rust);
    else
        crash_diagnose(crash, plain->options.target->allocator);
    if (crash->result.outcome == OUTCOME_LIMIT)
        crash_name_runaway(crash);
    crash_group(crash);
}

void inspection_record(struct inspection *inspection, const struct plain *plain,
                       struct crash *crash)
{
    crash->result = plain->result;
    if (inspection->follower && inspection->follower->is_done)
        crash->result = (struct run_result){OUTCOME_EXIT, 0, plain->result.ns};
    crash->took_input = plain->has_input;
    crash->conversation = dialogue_record(plain);
    crash->false_alarm = crash->result.outcome == OUTCOME_EXIT && inspection->false_alarm;
    if (crash->result.outcome == OUTCOME_CRASH)
        record_crash(inspection, plain, crash);
    else if (crash->result.outcome == OUTCOME_LIMIT)
        growth_record(&inspection->growth, plain, crash);
    crash->plain = crash->result;
}
