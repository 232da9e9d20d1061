#include "fuzz/crash/crash_report.h"
#include "forkserver/caller/table.h"

#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>

#include "forkserver/harness.h"
#include "forkserver/pools.h"
#include "forkserver/routes.h"
#include "forkserver/sandbox/sandbox.h"
#include "fuzz/crash/check_names.h"
#include "fuzz/crash/driver.h"
#include "fuzz/crash/frame_report.h"
#include "fuzz/crash/report_fields.h"
#include "fuzz/crash/standalone.h"
#include "fuzz/store/stored_chance.h"
#include "props/symbols.h"
#include "util/alloc.h"
#include "util/clock.h"

#define REPORTED_LINES 60
/* What a symbolizer says of the frame that calls a function: that code has no file. */
#define SYMBOLIZER_MISS "LLVMSymbolizer: error reading file"

#define LINE_LIMIT 300

static json_t *registers_json(const struct user_regs_struct *r)
{
    const struct {
        const char *name;
        uint64_t value;
    } all[] = {{"rax", r->rax}, {"rbx", r->rbx},      {"rcx", r->rcx}, {"rdx", r->rdx},
               {"rsi", r->rsi}, {"rdi", r->rdi},      {"rbp", r->rbp}, {"rsp", r->rsp},
               {"r8", r->r8},   {"r9", r->r9},        {"r10", r->r10}, {"r11", r->r11},
               {"r12", r->r12}, {"r13", r->r13},      {"r14", r->r14}, {"r15", r->r15},
               {"rip", r->rip}, {"rflags", r->eflags}};
    json_t *json = json_object();
    for (size_t i = 0; i < COUNT_OF(all); i++)
        json_object_set_new(json, all[i].name, json_sprintf("0x%016" PRIx64, all[i].value));
    return json;
}

static json_t *caller_json(const struct crash *crash, uint64_t return_address)
{
    struct frame frame = stack_frame_at(&crash->stack, return_address, false);
    return return_address ? frame_report(&frame) : NULL;
}

static json_t *block_json(const struct crash *crash)
{
    const struct arena_block *block = &crash->block;
    if (!block->state)
        return NULL;
    return json_pack("{sosIsIso*so*}", "address", report_hex(block->start), "size",
                     (json_int_t)block->size, "offset", (json_int_t)(crash->address - block->start),
                     "allocated_by", caller_json(crash, block->allocated_by), "freed_by",
                     caller_json(crash, block->freed_by));
}

static json_t *stack_json(const frame_list *frames)
{
    return frames->count ? frame_report_stack(frames) : NULL;
}

static json_t *overrun_json(const struct crash *crash)
{
    const struct overrun *overrun = &crash->overrun;
    json_int_t offset = (json_int_t)(crash->address - overrun->address);
    if (!overrun->address)
        return NULL;
    if (crash->check != CHECK_GLOBAL)
        return json_pack("{sosI}", "of", frame_report(&overrun->owner), "offset", offset);
    return json_pack(
        "{sososIsI}", "name", report_printable(symbols_demangle(overrun->owner.symbol)), "address",
        report_hex(overrun->address), "size", (json_int_t)overrun->size, "offset", offset);
}

/* The last lines, and all of a sanitizer's report. */
static json_t *output_json(const char *errors)
{
    const char *sanitizer_stack = strstr(errors, "    #0 0x");
    bool has_caller = strstr(errors, CALLER_NAME);
    json_t *lines = json_array();
    for (const char *end; *errors; errors = end + (*end != '\0')) {
        end = strchrnul(errors, '\n');
        if (has_caller && strncmp(errors, SYMBOLIZER_MISS, strlen(SYMBOLIZER_MISS)) == 0)
            continue;
        bool is_kept = sanitizer_stack && errors >= sanitizer_stack;
        size_t length = MIN((size_t)(end - errors), is_kept ? SIZE_MAX : LINE_LIMIT);
        json_array_append_new(lines, report_printable(alloc_copy(errors, length)));
        if (!is_kept && json_array_size(lines) > REPORTED_LINES)
            json_array_remove(lines, 0);
    }
    return lines;
}

void crash_report_set_commands(json_t *report, const struct invocation *invocation)
{
    json_object_set_new(report, "command", report_printable(invocation_format(invocation)));
    if (standalone_exists(report))
        json_object_set_new(report, "standalone",
                            report_printable(standalone_command(invocation, report)));
}

/* What the command has to allow for; 0 if the default will do. */
static uint64_t timeout_of(const struct crash *crash, const struct crash_setup *setup)
{
    if (crash->result.outcome == OUTCOME_TIMEOUT)
        return setup->timeout_ns;
    return crash->result.ns / NS_PER_SECOND * 10 * NS_PER_SECOND;
}

/* Without these settings, valgrind would not see the blocks either. */
static void add_pools(json_t *report, const struct program *program)
{
    json_t *settings = json_array();
    for (size_t i = 0; i < POOL_COUNT; i++)
        if (pool_is_used(&pools[i], program))
            json_array_append_new(settings, json_string(pools[i].setting));
    if (json_array_size(settings))
        json_object_set(report, "pools", settings);
    json_decref(settings);
}

static void add_commands(json_t *report, const struct crash *crash, const struct crash_setup *setup,
                         const char *input)
{
    AUTO_FREE char *program = NULL;
    enum program_kind kind;
    command_examine(setup->target, &program, &kind, &(struct error){0});
    if (kind == PROGRAM_LIBFUZZER || kind == PROGRAM_AFL_DRIVER)
        json_object_set_new(report, "needs_file", json_true());
    if (kind == PROGRAM_LIBRARY || setup->target->entry)
        json_object_update_new(
            report, json_pack("{sbso*}", "needs_caller", true, "driver",
                              driver_describe(setup->target, program, kind == PROGRAM_LIBRARY)));
    if (setup->target->lingers)
        json_object_set_new(report, "lingers", json_true());
    if (route_of(setup->target)->kind == ROUTE_FUNCTION)
        json_object_set_new(
            report, "called",
            report_printable(alloc_format("%s", setup->target->entry ?: HARNESS_FUNCTION)));
    if (report_is_silent(report))
        add_pools(report, setup->program);
    AUTO_INVOCATION struct invocation invocation;
    invocation_make(&invocation, setup->target, input);
    invocation.timeout_ns = timeout_of(crash, setup);
    invocation.chance = crash->chance;
    invocation.checks = setup->checks;
    crash_report_set_commands(report, &invocation);
}

static json_t *describe_crash(const struct crash *crash)
{
    int signal = crash->plain.status, status = crash->plain_wait_status;
    const char *name = sigabbrev_np(signal) ?: "RT";
    if (WIFSIGNALED(status))
        return json_sprintf("died of signal %d (SIG%s)", signal, name);
    if (signal)
        return json_sprintf("exited with status %d in its handler of signal %d (SIG%s)",
                            WEXITSTATUS(status), signal, name);
    if (strcmp(crash->kind, "exit-code") == 0)
        return json_string("exited with the status of AFL_CRASH_EXITCODE, or of a libFuzzer error");
    return json_sprintf("exited with status %d", WEXITSTATUS(status));
}

static json_t *describe(const struct crash *crash)
{
    const struct run_result *result = &crash->plain;
    if (result->outcome == OUTCOME_EXIT && result->idle)
        return json_string("took its input and waits, as it does after any ordinary one");
    if (result->outcome == OUTCOME_EXIT)
        return json_sprintf("exited with status %d", result->status);
    if (result->outcome == OUTCOME_TIMEOUT)
        return json_sprintf("timed out after %" PRIu64 " ms; -t allows more",
                            result->ns / NS_PER_MS);
    if (result->outcome == OUTCOME_CRASH)
        return describe_crash(crash);
    if (result->status == LIMIT_MEMORY)
        return json_string("ran out of memory");
    if (result->status == LIMIT_DISK)
        return json_sprintf("wrote more than %zu MiB or %d files", SANDBOX_DISK_LIMIT / MIB,
                            SANDBOX_FILE_LIMIT);
    return json_sprintf("started more than %d processes or %d threads", SANDBOX_PROCESS_LIMIT,
                        SANDBOX_THREAD_LIMIT);
}

/* Takes over `value`, and does nothing if that is NULL. */
static void set(json_t *report, const char *key, json_t *value)
{
    if (value)
        json_object_set_new(report, key, value);
}

static void add_cause(json_t *report, const struct crash *crash)
{
    set(report, "id", json_sprintf("%016" PRIx64, crash->signature));
    set(report, "alias", crash->alias ? json_sprintf("%016" PRIx64, crash->alias) : NULL);
    set(report, "kind", json_string(crash->kind));
    json_t *frame = crash->stated_place ? NULL : frame_report(&crash->place);
    set(report, "place",
        frame ? json_string(crash_report_string(frame, "name"))
              : report_printable(alloc_format("%s", crash->stated_place)));
    set(report, "place_frame", frame);
    if (crash->result.outcome == OUTCOME_CRASH)
        set(report, "signal", json_integer(crash->result.status));
    set(report, "heap_check", json_boolean(crash->check && !crash->overrun.address));
    set(report, "check", crash->check ? report_printable(check_names_format(crash->check)) : NULL);
    set(report, "instruction", json_string(crash->instruction));
    set(report, "address", crash->has_address ? report_hex(crash->address) : NULL);
    set(report, "block", block_json(crash));
    set(report, "allocation_stack", stack_json(&crash->allocation));
    set(report, "free_stack", stack_json(&crash->release));
    set(report, crash->check == CHECK_GLOBAL ? "global" : "frame", overrun_json(crash));
    set(report, "explanation", json_string(crash->explanation));
    set(report, "activity", json_string(crash->activity));
    set(report, "loop", frame_report_loop(crash));
    set(report, "growth", crash->growth ? json_integer((json_int_t)crash->growth) : NULL);
    set(report, "stack", frame_report_stack(&crash->stack.frames));
    set(report, "registers", registers_json(&crash->moment.registers));
    set(report, "stderr", output_json(crash->errors));
}

json_t *crash_report(const struct crash *crash, const struct crash_setup *setup, const char *input)
{
    static const char *const limits[] = {"memory", "disk", "processes"};
    const struct run_result *result = &crash->result;
    json_t *report = json_pack("{ssso}", "outcome", report_outcome_name(result->outcome), "plain",
                               describe(crash));
    bool is_rejected = result->outcome == OUTCOME_EXIT && result->status == STATUS_REJECTED &&
                       route_of(setup->target)->kind == ROUTE_FUNCTION;
    if (is_rejected)
        set(report, "plain", json_string("returned -1, which keeps an input out of the queue"));
    if (setup->chance != CHANCE_REAL)
        json_object_update_new(report, json_pack("{sosb}", "chance",
                                                 json_sprintf(CHANCE_FORMAT, setup->chance),
                                                 "replayed", crash->chance != CHANCE_REAL));
    if (result->outcome == OUTCOME_EXIT)
        json_object_set_new(report, "status", json_integer(is_rejected ? 0 : result->status));
    if (result->outcome == OUTCOME_LIMIT)
        json_object_set_new(report, "limit", json_string(limits[result->status]));
    set(report, "conversation", json_incref(crash->conversation));
    if (crash_has_cause(crash)) {
        add_cause(report, crash);
        add_commands(report, crash, setup, input);
    }
    return report;
}
