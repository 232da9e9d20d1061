#include "fuzz/crash.h"

#include <string.h>

#include "props/symbols.h"
#include "util/alloc.h"
#include "util/clock.h"

/* How much longer a run may take under the checking allocator than it did without. */
#define CHECKED_SLOWDOWN 200

static bool is_interrupted_at(const struct stack *stack, uint64_t pc)
{
    array_each (frame, &stack->frames)
        if (frame->interrupted && frame->pc == pc)
            return true;
    return false;
}

static void inspect(struct crash *crash, const struct plain *plain, struct program *program)
{
    crash->moment = plain->death;
    crash->errors = alloc_format("%s", plain->errors);
    stack_open(&crash->stack, program, plain->thread);
    stack_unwind(&crash->stack, &crash->moment.registers);
    /* Many programs catch a fault only to print something and abort. */
    if (moment_is_fault(&plain->fault) && !moment_is_fault(&plain->death) &&
        is_interrupted_at(&crash->stack, plain->fault.registers.rip)) {
        crash->moment = plain->fault;
        stack_unwind(&crash->stack, &crash->moment.registers);
    }
    if (moment_is_watched_access(&crash->moment))
        crash->address = plain->options.watch;
    crash_diagnose(crash);
    crash_group(crash);
}

static bool is_heap_error(const struct crash *crash)
{
    return crash->result.outcome == OUTCOME_CRASH && crash->check_heap;
}

/* The allocator writes the watched byte too, and in a wrapper it may belong to some block. */
static bool is_innocent_write(const struct crash *crash)
{
    if (crash->result.outcome != OUTCOME_CRASH || !moment_is_watched_access(&crash->moment))
        return false;
    bool innocent = !crash->check_heap;
    for (size_t i = 0; i < MIN(crash->stack.frames.count, 2); i++)
        innocent |= crash->stack.frames.items[i].in_allocator;
    return innocent;
}

static int run(struct crash **crash, const struct plain_options *options, struct program *program,
               struct bytes input, struct error *error)
{
    AUTO_FREE struct plain *plain = alloc_resize(NULL, 1, sizeof *plain);
    *crash = NULL;
    int code = plain_start(plain, options, input, error);
    while (!code && (!*crash || is_innocent_write(*crash)) && !(code = plain_wait(plain, error))) {
        crash_free(*crash);
        *crash = alloc_zeroed(1, sizeof **crash);
        (*crash)->result = plain->result;
        (*crash)->check_heap = options->target->check_heap;
        if (plain->result.outcome == OUTCOME_CRASH)
            inspect(*crash, plain, program);
        (*crash)->plain = (*crash)->result;
    }
    plain_stop(plain);
    return code;
}

int crash_run_plain(struct crash **crash, const struct crash_setup *setup, struct bytes input,
                    struct error *error)
{
    struct plain_options options = {setup->target, setup->timeout_ns, setup->stop};
    return run(crash, &options, setup->program, input, error);
}

static void replace(struct crash **crash, struct crash **better)
{
    crash_free(*crash);
    *crash = *better;
    *better = NULL;
}

int crash_run_checked(struct crash **crash, const struct crash_setup *setup, struct bytes input,
                      struct error *error)
{
    struct target target = *setup->target;
    target.check_heap = true;
    target.show_output = false;
    struct plain_options options = {&target, setup->timeout_ns, setup->stop};
    int code = run(crash, &options, setup->program, input, error);
    if (code || (*crash)->result.outcome != OUTCOME_CRASH)
        return code;
    if (!is_heap_error(*crash) || !crash_can_check_heap(setup->program)) {
        (*crash)->result.outcome = OUTCOME_EXIT;
        return 0;
    }
    if ((*crash)->grouping != GROUP_BY_ALLOCATION)
        return 0;
    /* A canary is found dead long after the fact. Watching it shows who kills it. */
    options.watch = (*crash)->address;
    AUTO_CRASH struct crash *caught = NULL;
    code = run(&caught, &options, setup->program, input, error);
    if (!code && is_heap_error(caught)) {
        caught->result = (*crash)->result;
        replace(crash, &caught);
    }
    return code;
}

int crash_find_cause(struct crash **crash, const struct crash_setup *setup, struct bytes input,
                     struct error *error)
{
    struct run_result plain = (*crash)->result;
    if (!setup->check_heap || (plain.outcome != OUTCOME_EXIT && plain.outcome != OUTCOME_CRASH) ||
        !crash_can_check_heap(setup->program))
        return 0;
    struct crash_setup slower = *setup;
    slower.timeout_ns = MIN(setup->timeout_ns * 4, plain.ns * CHECKED_SLOWDOWN) + NS_PER_SECOND;
    AUTO_CRASH struct crash *cause = NULL;
    int code = crash_run_checked(&cause, &slower, input, error);
    if (!code && is_heap_error(cause)) {
        cause->plain = plain;
        replace(crash, &cause);
    }
    return code;
}

int crash_examine(struct crash **crash, const struct crash_setup *setup, struct bytes input,
                  struct error *error)
{
    int code = crash_run_plain(crash, setup, input, error);
    return code ? code : crash_find_cause(crash, setup, input, error);
}

void crash_free(struct crash *crash)
{
    if (!crash)
        return;
    stack_close(&crash->stack);
    free(crash->instruction);
    free(crash->errors);
    free(crash);
}

void crash_cleanup(struct crash **crash)
{
    crash_free(*crash);
}

static bool defines(const struct module *module, const char *name)
{
    size_t count;
    const struct symbol *symbols = symbols_list(module, &count);
    for (size_t i = 0; i < count; i++)
        if (strcmp(symbols[i].name, name) == 0)
            return true;
    return false;
}

/* Another allocator, such as a sanitizer's, has entry points that ours does not replace. */
bool crash_can_check_heap(const struct program *program)
{
    for (uint32_t i = 0; i < program_module_count(program); i++) {
        const struct module *module = program_module(program, i);
        bool is_libc = strncmp(module->name, "libc.", 5) == 0 ||
                       strncmp(module->name, "libc-", 5) == 0 ||
                       strncmp(module->name, "ld-", 3) == 0;
        if (!is_libc && defines(module, "malloc"))
            return false;
    }
    return true;
}
