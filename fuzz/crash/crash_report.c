#include "fuzz/crash/crash_report.h"

#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "forkserver/command.h"
#include "forkserver/sandbox/sandbox.h"
#include "fuzz/store/stored_chance.h"
#include "props/module.h"
#include "util/alloc.h"
#include "util/clock.h"
#include "util/text.h"

#define REPORTED_FRAMES 48
#define REPORTED_LINES  60
#define LINE_LIMIT      300

/* Takes over `text`. */
static json_t *printable(char *text)
{
    AUTO_FREE char *raw = text;
    AUTO_FREE char *clean = text_printable(raw);
    return json_string(clean);
}

/* JSON's numbers cannot hold every address. */
static json_t *hex(uint64_t number)
{
    return json_sprintf("0x%" PRIx64, number);
}

/* The address that `objdump -d` shows: the instruction's, or the one after the call. */
static uint64_t shown_address(const struct frame *frame)
{
    return frame->address + !frame->interrupted;
}

/* From libstdc++, whose header is C++ only. */
char *__cxa_demangle(const char *name, char *buffer, size_t *size, int *status);

static char *function_name(const struct frame *frame)
{
    bool mangled = strncmp(frame->symbol, "_Z", 2) == 0;
    char *name = mangled ? __cxa_demangle(frame->symbol, NULL, NULL, NULL) : NULL;
    return name ?: alloc_format("%s", frame->symbol);
}

static char *frame_name(const struct frame *frame)
{
    if (!frame->module)
        return alloc_format(frame->in_allocator ? "the checking allocator" : "unknown code");
    if (!frame->symbol)
        return alloc_format("%s+0x%" PRIx64, frame->module->name, shown_address(frame));
    AUTO_FREE char *function = function_name(frame);
    return alloc_format("%s (%s+0x%" PRIx64 ")", function, frame->module->name,
                        shown_address(frame));
}

static json_t *frame_json(const struct crash *crash, const struct frame *frame)
{
    json_t *json = json_pack("{soso}", "pc", hex(frame->pc), "name", printable(frame_name(frame)));
    if (!frame->module)
        return json;
    json_object_set_new(json, "module", printable(alloc_format("%s", frame->module->path)));
    json_object_set_new(json, "offset", hex(shown_address(frame)));
    if (frame->symbol)
        json_object_set_new(json, "function", printable(function_name(frame)));
    int line;
    /* The C library's debugging information takes long to unpack and says little. */
    const char *file = frame->module->traced ? stack_source(&crash->stack, frame, &line) : NULL;
    if (file)
        json_object_set_new(json, "source", printable(alloc_format("%s:%d", file, line)));
    return json;
}

static json_t *stack_json(const struct crash *crash)
{
    json_t *frames = json_array();
    for (size_t i = 0; i < MIN(crash->stack.frames.count, REPORTED_FRAMES); i++)
        json_array_append_new(frames, frame_json(crash, &crash->stack.frames.items[i]));
    return frames;
}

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
    return return_address ? frame_json(crash, &frame) : NULL;
}

static json_t *block_json(const struct crash *crash)
{
    const struct arena_block *block = &crash->block;
    if (!block->state)
        return NULL;
    return json_pack("{sosIsIso*so*}", "address", hex(block->start), "size",
                     (json_int_t)block->size, "offset", (json_int_t)(crash->address - block->start),
                     "allocated_by", caller_json(crash, block->allocated_by), "freed_by",
                     caller_json(crash, block->freed_by));
}

static json_t *output_json(const char *errors)
{
    json_t *lines = json_array();
    for (const char *end; *errors; errors = end + (*end != '\0')) {
        end = strchrnul(errors, '\n');
        size_t length = MIN((size_t)(end - errors), LINE_LIMIT);
        json_array_append_new(lines, printable(alloc_copy(errors, length)));
        if (json_array_size(lines) > REPORTED_LINES)
            json_array_remove(lines, 0);
    }
    return lines;
}

static void add_word(string_list *words, const char *word)
{
    array_push(words, alloc_format("%s", word));
}

static void add_option(string_list *words, const char *flag, char *value)
{
    add_word(words, flag);
    array_push(words, value);
}

static void add_variables(string_list *words, const struct target *target)
{
    if (target->has_crash_exit_code)
        array_push(words, alloc_format("AFL_CRASH_EXITCODE=%d", target->crash_exit_code));
    if (!target->environment || !*target->environment)
        return;
    char *all = alloc_format("AFL_TARGET_ENV=");
    for (const char *const *entry = target->environment; *entry; entry++) {
        const char *value = strchr(*entry, '=') + 1;
        const char *quote = !strpbrk(value, " \t\r\n") && *value != '"' && *value != '\'' ? ""
                            : strchr(value, '"')                                          ? "'"
                                                                                          : "\"";
        AUTO_FREE char *before = all;
        all = alloc_format("%s%.*s%s%s%s%s", before, (int)(value - *entry), *entry, quote, value,
                           quote, entry[1] ? " " : "");
    }
    array_push(words, all);
}

/* It works from any directory, and leaves the shell where it is. */
static json_t *command_json(const struct crash *crash, const struct crash_setup *setup,
                            const char *input)
{
    const struct target *target = setup->target;
    string_list words = {0};
    add_word(&words, "env");
    add_option(&words, "-C", getcwd(NULL, 0) ?: alloc_format("."));
    add_variables(&words, target);
    array_push(&words, realpath("/proc/self/exe", NULL) ?: alloc_format("slime-pt"));
    add_word(&words, "run");
    if (target->input_file)
        add_option(&words, "-f", alloc_format("%s", target->input_file));
    if (target->extension)
        add_option(&words, "-e", alloc_format("%s", target->extension));
    if (target->address_limit)
        add_option(&words, "-m", alloc_format("%" PRIu64 "k", target->address_limit / KIB));
    if (crash->result.ns > NS_PER_SECOND)
        add_option(&words, "-t",
                   alloc_format("%" PRIu64, crash->result.ns / NS_PER_SECOND * 10000));
    if (crash->chance != CHANCE_REAL)
        add_option(&words, "--chance", alloc_format(CHANCE_FORMAT, crash->chance));
    if (target->unconfined)
        add_word(&words, "--no-sandbox");
    if (setup->check_heap == target->unconfined)
        add_word(&words, setup->check_heap ? "--heap-check" : "--no-heap-check");
    array_push(&words, alloc_format("%s%s", *input == '-' ? "./" : "", input));
    add_word(&words, "--");
    for (const char *const *word = target->argv; *word; word++)
        add_word(&words, *word);
    array_push(&words, NULL);
    json_t *command = printable(text_shell_command((const char *const *)words.items));
    string_list_free(&words);
    return command;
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
        return json_string("exited with the status of AFL_CRASH_EXITCODE");
    return json_sprintf("exited with status %d", WEXITSTATUS(status));
}

static json_t *describe(const struct crash *crash)
{
    const struct run_result *result = &crash->plain;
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

json_t *crash_report(const struct crash *crash, const struct crash_setup *setup, const char *input)
{
    static const char *const outcomes[] = {"exit", "crash", "timeout", "limit"};
    static const char *const limits[] = {"memory", "disk", "processes"};
    const struct run_result *result = &crash->result;
    json_t *report =
        json_pack("{ssso}", "outcome", outcomes[result->outcome], "plain", describe(crash));
    if (setup->chance != CHANCE_REAL)
        json_object_update_new(report, json_pack("{sosb}", "chance",
                                                 json_sprintf(CHANCE_FORMAT, setup->chance),
                                                 "replayed", crash->chance != CHANCE_REAL));
    if (result->outcome == OUTCOME_EXIT)
        json_object_set_new(report, "status", json_integer(result->status));
    if (result->outcome == OUTCOME_LIMIT)
        json_object_set_new(report, "limit", json_string(limits[result->status]));
    if (result->outcome != OUTCOME_CRASH)
        return report;
    char *place =
        crash->stated_place ? alloc_format("%s", crash->stated_place) : frame_name(&crash->place);
    json_object_update_new(
        report,
        json_pack(
            "{sosssosisbss*so*so*sosososo}", "id", json_sprintf("%016" PRIx64, crash->signature),
            "kind", crash->kind, "place", printable(place), "signal", result->status, "heap_check",
            crash->allocator != ALLOCATOR_OWN, "instruction", crash->instruction, "address",
            crash->has_address ? hex(crash->address) : NULL, "block", block_json(crash), "stack",
            stack_json(crash), "registers", registers_json(&crash->moment.registers), "stderr",
            output_json(crash->errors), "command", command_json(crash, setup, input)));
    return report;
}

static bool has_frame(const frame_list *frames, const char *name)
{
    array_each (frame, frames) {
        json_auto_t *own_name = printable(frame_name(frame));
        if (strcmp(json_string_value(own_name), name) == 0)
            return true;
    }
    return false;
}

bool crash_report_fits_place(const struct crash *crash, const char *place)
{
    return has_frame(&crash->stack.frames, place) || has_frame(&crash->last_frames, place) ||
           (crash->stated_place && strstr(crash->errors, place));
}

const char *crash_report_string(const json_t *report, const char *key)
{
    return json_string_value(json_object_get(report, key)) ?: "";
}
