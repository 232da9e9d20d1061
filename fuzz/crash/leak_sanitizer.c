#include "fuzz/crash/leak_sanitizer.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "forkserver/caller/table.h"
#include "forkserver/command.h"
#include "forkserver/harness.h"
#include "forkserver/tracee.h"
#include "util/alloc.h"
#include "util/clock.h"

#define REPORT_LIMIT MIB
#define SCANNING_NS  (2 * NS_PER_SECOND)
#define LOOK_MS      5
#define SUMMARY      "\nSUMMARY: "

static bool has_it(const struct module *module)
{
    return harness_mentions(module, "__asan_init") || harness_mentions(module, "__lsan_init");
}

bool leak_sanitizer_is_in(const struct crash_setup *setup)
{
    return command_any_module(setup->target, setup->program, has_it);
}

struct parting {
    struct plain plain;
    struct program *program;
    struct stack process; /* as it was then */
};

static bool reaches_input(void *context, const struct tracee_stop *stop)
{
    struct parting *parting = context;
    stop->tracee->syscalls = true; /* so that it gets no further before it is let go */
    if (parting->plain.has_input)
        stack_open(&parting->process, parting->program, stop->tracee->tid);
    return parting->plain.has_input;
}

static bool has_summary(const char *text)
{
    const char *summary = strstr(text, SUMMARY);
    return summary && strchr(summary + 1, '\n');
}

/* The end of what the run writes to standard error. The caller frees it. */
static char *read_report(const struct plain *plain, const struct crash_setup *setup)
{
    char *text = alloc_zeroed(REPORT_LIMIT + 1, 1);
    uint64_t end = clock_ns() + setup->timeout_ns + SCANNING_NS;
    enum limit limit;
    for (size_t size = 0;
         clock_ns() < end && !(setup->stop && *setup->stop) && !has_summary(text);) {
        if (poll(&(struct pollfd){plain->pipe, POLLIN}, 1, LOOK_MS) <= 0) {
            if (launch_over_limit(&plain->launch, &limit) ||
                strchr("Z", tracee_state(plain->launch.pid)))
                break;
            continue;
        }
        if (size > REPORT_LIMIT / 2 && !strstr(text, "LeakSanitizer"))
            size = 0;
        ssize_t got = read(plain->pipe, text + size, REPORT_LIMIT - size);
        if (got <= 0)
            break;
        for (; got--; size++)
            text[size] = text[size] ?: ' ';
        text[size] = '\0';
    }
    return text;
}

/* A leak is a line that says how much, and then one for each frame: "    #0 0x55...". */
static struct crash *read_leak(const char *text, const struct parting *parting)
{
    struct crash *crash = alloc_zeroed(1, sizeof *crash);
    const char *end = strstr(text, "\n\n") ?: strchr(text, '\0');
    crash->errors = alloc_format("ERROR: LeakSanitizer: detected memory leaks\n\n%.*s\n",
                                 (int)(end - text), text);
    crash->explanation = alloc_format("LeakSanitizer finds that nothing points to it at the end");
    for (const char *line = text; (line = strstr(line, "\n    #")) && line < end; line++) {
        uint64_t pc = strtoull(line + strcspn(line, "x") + 1, NULL, 16) + 1;
        struct frame frame = stack_frame_at(&parting->process, pc, false);
        /* The first is the sanitizer's malloc(), whatever its name. */
        if (strncmp(line, "\n    #0 ", 8) == 0 || pc - CALLER_BASE < CALLER_CODE_SIZE)
            continue;
        array_push(&crash->allocation, frame);
        array_push(&crash->stack.frames, frame);
    }
    return crash;
}

int leak_sanitizer_run(struct crash **records, const struct crash_setup *setup, struct bytes input,
                       struct error *error)
{
    struct target target = *setup->target;
    target.finds_leaks = true;
    target.show_output = false;
    AUTO_FREE struct parting *parting = alloc_zeroed(1, sizeof *parting);
    parting->program = setup->program;
    struct plain_observer observer = {parting, .stops = reaches_input};
    struct plain_options options = {&target, setup->timeout_ns, setup->stop, .observer = &observer};
    struct plain *plain = &parting->plain;
    int code = plain_start(plain, &options, input, error);
    if (!code && !(code = plain_wait(plain, error)) && parting->process.thread) {
        uint64_t started = clock_ns();
        tracees_release_others(&plain->tracees);
        AUTO_FREE char *text = read_report(plain, setup);
        const char *leak = strstr(text, "LeakSanitizer: detected memory leaks");
        /* Blocks that only point to each other are all called indirect. */
        const char *mark =
            leak && strstr(leak, "\nDirect leak of ") ? "\nDirect leak of " : "\nIndirect leak of ";
        while (leak && (leak = strstr(leak, mark))) {
            struct crash *crash = read_leak(++leak, parting);
            crash->result.ns = clock_ns() - started;
            crash_append(records, crash);
        }
    }
    stack_close(&parting->process);
    plain_stop(plain);
    return code;
}
