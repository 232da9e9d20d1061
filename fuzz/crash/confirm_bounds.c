#include "fuzz/crash/confirm_bounds.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "forkserver/tracee.h"
#include "fuzz/crash/crash_group.h"
#include "fuzz/crash/kernel_access.h"
#include "fuzz/crash/observed_run.h"
#include "props/instruction.h"
#include "props/symbols.h"
#include "util/alloc.h"
#include "util/table.h"

#define MOST_SUSPECTS 4
/* From the bad byte on. An overflow would wreck the frames that the report is to show. */
#define SAVED_BYTES (16 * KIB)
/* A frame's canary and saved registers lie no further below its return address. */
#define SLOTS_REACH 256
/* After so many stops the breakpoint rests until the watched byte is next touched, which is at the
 * latest when its frame ends. */
#define EAGER_STOPS  2000
#define SYSCALL_SIZE 2

enum slot {
    SLOT_CODE,
    SLOT_BYTE,
    SLOT_RETURN, /* from a system call, or from a routine that has overrun a global */
};

/* One program of the run. A fork has the same addresses. */
struct addresses {
    uint64_t code, caller, global;
};

struct ambush {
    const struct suspect *suspect;
    struct addresses at;
    struct table has_new_code; /* by thread: it has mapped some since they were looked for */
    unsigned programs;
    unsigned stops;

    /* At the last stop of the suspect's code that may be the one. */
    pid_t thread;
    struct user_regs_struct registers;
    uint64_t byte;
    uint8_t saved[SAVED_BYTES];
    size_t saved_size;
};

static uint64_t address_of(const struct layout *layout, struct module_place place)
{
    array_each (mapping, &layout->mappings)
        if (place.path && mapping->module && strcmp(mapping->module->path, place.path) == 0)
            return mapping->bias + place.address;
    return 0;
}

static void find_addresses(struct follower *follower, pid_t thread)
{
    struct ambush *ambush = follower->context;
    const struct suspect *suspect = ambush->suspect;
    struct layout layout = {0};
    stack_read_layout(&layout, follower->program, thread);
    struct addresses at = {address_of(&layout, suspect->instruction),
                           address_of(&layout, suspect->caller),
                           address_of(&layout, suspect->global)};
    layout_free(&layout);
    if (!at.code || (suspect->caller.path && !at.caller) || (suspect->global.path && !at.global))
        return;
    ambush->at = at;
    follower->wants_calls = ambush->programs > 1; /* another may still be loading */
    plain_set_breakpoint(thread, SLOT_CODE, at.code);
}

static void begins(struct follower *follower, pid_t thread, bool is_program)
{
    struct ambush *ambush = follower->context;
    if (is_program) {
        ambush->programs++;
        follower->wants_calls = true;
        find_addresses(follower, thread);
    } else if (ambush->at.code) {
        plain_set_breakpoint(thread, SLOT_CODE, ambush->at.code);
    }
}

static void stops(struct follower *follower, const struct tracee_stop *stop)
{
    struct ambush *ambush = follower->context;
    if (stop->event != TRACEE_SYSCALL || !follower->wants_calls)
        return;
    uint64_t *has_new_code = table_slot(&ambush->has_new_code, (uint64_t)stop->tracee->tid);
    if (*has_new_code)
        find_addresses(follower, stop->tracee->tid);
    *has_new_code = stop->call.number == SYS_mmap && stop->call.argument[2] & PROT_EXEC;
}

/* Routines read more than they are asked to, so a watchpoint proves a read only if the arguments
 * lead there: by a length, or by a string that does not end before. */
static bool is_asked_to_read(const struct ambush *ambush, pid_t thread,
                             const struct user_regs_struct *r, uint64_t byte)
{
    const struct suspect *suspect = ambush->suspect;
    uint64_t length = suspect->first_bad - suspect->address, start = byte - length;
    if (r->rdi != start && r->rsi != start && r->rdx != start)
        return false;
    uint64_t unit = suspect->routine && strchr(suspect->routine, 'w') ? sizeof(wchar_t) : 1;
    if (r->rsi * unit == suspect->size || r->rdx * unit == suspect->size)
        return true;
    AUTO_FREE uint8_t *text = alloc_zeroed(length + unit, 1);
    tracee_read(thread, start, text, length);
    for (uint64_t i = 0; i + unit <= length; i += unit)
        if (memcmp(text + i, text + length, unit) == 0)
            return false;
    return true;
}

static void take_code(struct ambush *ambush, pid_t thread, const struct user_regs_struct *registers)
{
    const struct suspect *suspect = ambush->suspect;
    uint64_t byte = suspect->kind == SUSPECT_GLOBAL
                        ? ambush->at.global + (suspect->first_bad - suspect->object)
                        : registers->rsp + (suspect->first_bad - suspect->stack_pointer);
    if (suspect->actor == ACTOR_ROUTINE &&
        ((ambush->at.caller && tracee_word(thread, registers->rsp) != ambush->at.caller) ||
         (!suspect->writes && !is_asked_to_read(ambush, thread, registers, byte))))
        return;
    ambush->thread = thread;
    ambush->registers = *registers;
    ambush->byte = byte;
    ambush->saved_size = suspect->writes ? SAVED_BYTES : 0;
    while (ambush->saved_size && !tracee_read(thread, byte, ambush->saved, ambush->saved_size))
        ambush->saved_size /= 2;
    if (suspect->actor == ACTOR_KERNEL) {
        plain_set_breakpoint(thread, SLOT_RETURN, registers->rip + SYSCALL_SIZE);
        return;
    }
    plain_set_watchpoint(thread, SLOT_BYTE, byte);
    if (suspect->actor == ACTOR_INSTRUCTION && ++ambush->stops > EAGER_STOPS)
        plain_set_breakpoint(thread, SLOT_CODE, 0);
}

static bool decode(struct instruction *instruction, pid_t thread, uint64_t address)
{
    uint8_t code[ZYDIS_MAX_INSTRUCTION_LENGTH];
    size_t size = sizeof code;
    while (size && !tracee_read(thread, address, code, size))
        size--;
    return instruction_decode(instruction, (struct bytes){code, size}, address);
}

/* Whether the suspect's code is still at work, or has only just ended. */
static bool is_at_work(const struct ambush *ambush, pid_t thread,
                       const struct user_regs_struct *now)
{
    const struct user_regs_struct *then = &ambush->registers;
    struct instruction instruction;
    if (thread != ambush->thread)
        return false;
    if (ambush->suspect->actor == ACTOR_ROUTINE)
        return now->rsp <= then->rsp &&
               (!ambush->at.caller || tracee_word(thread, then->rsp) == ambush->at.caller);
    return now->rsp == then->rsp && decode(&instruction, thread, then->rip) &&
           (now->rip == instruction.flow.next ||
            (now->rip == then->rip && instruction.info.attributes & ZYDIS_ATTRIB_HAS_REP));
}

static bool has_kernel_touched(const struct ambush *ambush, long result)
{
    const struct user_regs_struct *r = &ambush->registers;
    struct call call = {(long)r->rax, {(long)r->rdi, (long)r->rsi, (long)r->rdx, (long)r->r10}};
    kernel_access_list accesses = {0};
    kernel_access_list_add(&accesses, ambush->thread, &call, result);
    bool touched = false;
    array_each (access, &accesses)
        touched |= ambush->byte - access->start < access->used;
    array_free(&accesses);
    return touched;
}

/* Find the live frame whose return address lies just above the byte. */
static bool find_owner(struct crash *crash)
{
    const frame_list *frames = &crash->stack.frames;
    uint64_t first = crash->address / sizeof first * sizeof first;
    for (uint64_t slot = first; slot < first + SLOTS_REACH; slot += sizeof slot) {
        uint64_t word = stack_word(&crash->stack, slot);
        for (size_t i = 0; i < frames->count; i++) {
            bool is_last = i + 1 == frames->count;
            if (is_last ? !stack_is_return_address(&crash->stack, word)
                        : frames->items[i + 1].pc != word)
                continue;
            crash->overrun = (struct overrun){frames->items[i], slot};
            return true;
        }
    }
    return false;
}

static void name_global(void *context, const struct symbol *symbol)
{
    struct overrun *overrun = context;
    if (symbol->start == overrun->owner.address && symbol->size == overrun->size)
        overrun->owner.symbol = symbol->name;
}

static bool find_global(struct crash *crash, const struct ambush *ambush)
{
    const struct suspect *suspect = ambush->suspect;
    struct frame owner = {ambush->at.global, true, .address = suspect->global.address};
    array_each (mapping, &crash->stack.layout.mappings)
        if (mapping->module && strcmp(mapping->module->path, suspect->global.path) == 0)
            owner.module = mapping->module;
    crash->overrun = (struct overrun){owner, ambush->at.global, suspect->object_size};
    if (owner.module)
        symbols_each_object(owner.module, name_global, &crash->overrun);
    return crash->overrun.owner.symbol;
}

/* Only a run that the access has not harmed can show whether a later crash is a bug of its own. */
static void go_on(struct follower *follower, const struct ambush *ambush)
{
    const struct suspect *suspect = ambush->suspect;
    bool can_mend = suspect->kind == SUSPECT_GLOBAL &&
                    suspect->address + suspect->size - suspect->first_bad <= ambush->saved_size;
    follower->is_done = suspect->writes && !can_mend;
    plain_set_breakpoint(ambush->thread, SLOT_CODE, 0);
    plain_set_watchpoint(ambush->thread, SLOT_BYTE, 0);
    plain_set_breakpoint(
        ambush->thread, SLOT_RETURN,
        suspect->actor == ACTOR_ROUTINE ? tracee_word(ambush->thread, ambush->registers.rsp) : 0);
}

/* The record is of the moment before the access. */
static void record(struct follower *follower, struct ambush *ambush)
{
    const struct suspect *suspect = ambush->suspect;
    bool is_global = suspect->kind == SUSPECT_GLOBAL;
    tracee_write(ambush->thread, ambush->byte, ambush->saved, ambush->saved_size);
    struct crash *crash =
        follower_catch(follower, ambush->thread, &(struct moment){.registers = ambush->registers});
    crash->check = is_global ? CHECK_GLOBAL : CHECK_STACK;
    crash->has_address = true;
    crash->address = ambush->byte;
    if (is_global)
        snprintf(crash->kind, sizeof crash->kind, "global-buffer-overflow-%s",
                 suspect->writes ? "write" : "read");
    else
        snprintf(crash->kind, sizeof crash->kind, "%s",
                 suspect->writes ? "stack-smash" : "stack-buffer-overflow-read");
    struct instruction instruction;
    if (suspect->actor != ACTOR_ROUTINE && decode(&instruction, ambush->thread, ambush->at.code))
        crash->instruction = instruction_text(&instruction);
    if (is_global ? find_global(crash, ambush) : find_owner(crash)) {
        crash_group(crash);
        follower_add(follower, crash);
        go_on(follower, ambush);
    } else {
        crash_free(crash);
    }
}

static bool takes_signal(struct follower *follower, pid_t thread, const struct moment *moment)
{
    struct ambush *ambush = follower->context;
    const struct user_regs_struct *registers = &moment->registers;
    if (!moment_is_watched_access(moment)) {
        /* With an absurd length, memcpy() faults at the far end before it comes to the byte. */
        if (moment_is_fault(moment) && !follower->found &&
            ambush->suspect->actor == ACTOR_ROUTINE && is_at_work(ambush, thread, registers))
            record(follower, ambush);
        return false;
    }
    unsigned slots = plain_slots_hit(thread);
    if (follower->found) {
        if (slots & 1U << SLOT_RETURN)
            tracee_write(thread, ambush->byte, ambush->saved, ambush->saved_size);
        plain_set_breakpoint(thread, slots & 1U << SLOT_RETURN ? SLOT_RETURN : SLOT_CODE, 0);
        return true;
    }
    bool touched =
        slots & 1U << SLOT_RETURN
            ? thread == ambush->thread && has_kernel_touched(ambush, (long)registers->rax)
            : slots & 1U << SLOT_BYTE && is_at_work(ambush, thread, registers);
    if (touched) {
        record(follower, ambush);
    } else if (slots & 1U << SLOT_BYTE) {
        plain_set_watchpoint(thread, SLOT_BYTE, 0);
        plain_set_breakpoint(thread, SLOT_CODE, ambush->at.code);
    }
    if (slots & 1U << SLOT_CODE && !follower->found)
        take_code(ambush, thread, registers);
    return true;
}

static int confirm(struct crash **found, const struct suspect *suspect,
                   const struct crash_setup *setup, uint64_t chance, struct bytes input,
                   struct error *error)
{
    AUTO_FREE struct ambush *ambush = alloc_zeroed(1, sizeof *ambush);
    ambush->suspect = suspect;
    struct follower follower = {ambush, true, begins, stops, takes_signal};
    AUTO_CRASH struct crash *end = NULL;
    int code = observed_run(&end, setup, (struct how){.chance = chance, .follower = &follower},
                            input, error);
    table_free(&ambush->has_new_code);
    *found = follower.found;
    if (!code && follower.found && end->result.outcome == OUTCOME_CRASH)
        crash_append_new(found, crash_take_first(&end));
    return code;
}

int confirm_bounds(struct crash **found, const struct crash_setup *setup, uint64_t chance,
                   struct bytes input, struct error *error)
{
    const struct suspects *suspects = setup->suspects;
    int code = 0;
    for (size_t i = 0, tried = 0; !code && suspects && i < suspects->count; i++) {
        const struct suspect *suspect = &suspects->items[i];
        if (!(suspect_check(suspect) & setup->checks & ~CHECK_HEAP) || !suspect->instruction.path)
            continue;
        AUTO_CRASH struct crash *crash = NULL;
        code = tried++ < MOST_SUSPECTS ? confirm(&crash, suspect, setup, chance, input, error) : 0;
        bool loses_control = crash && crash->check == CHECK_STACK && suspect->writes;
        while (crash)
            crash_append_new(found, crash_take_first(&crash));
        if (loses_control)
            break;
    }
    return code;
}
