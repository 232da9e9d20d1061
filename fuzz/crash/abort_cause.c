#include "fuzz/crash/abort_cause.h"

#include <ctype.h>
#include <regex.h>
#include <stdio.h>
#include <string.h>

#include "fuzz/crash/own_code.h"
#include "fuzz/crash/references.h"
#include "fuzz/crash/runtime_state.h"
#include "fuzz/crash/rust_panics.h"
#include "util/alloc.h"

/* A runtime that aborts does so within this many frames. */
#define RUNTIME_FRAMES 16
/* Without unwinding tables, this many words of the stack are searched for them. */
#define SEARCHED_WORDS 64

struct evidence {
    const struct stack *stack;
    frame_list frames; /* the innermost */
    uint64_t thread_pointer;
    const char *errors;
};

static void gather_frames(struct evidence *evidence, const struct user_regs_struct *registers)
{
    const struct stack *stack = evidence->stack;
    for (size_t i = 0; i < MIN(stack->frames.count, RUNTIME_FRAMES); i++)
        array_push(&evidence->frames, stack->frames.items[i]);
    if (!stack->guessed)
        return;
    for (size_t i = 0; i < SEARCHED_WORDS; i++) {
        uint64_t word = stack_word(stack, registers->rsp + i * sizeof word);
        if (stack_is_return_address(stack, word))
            array_push(&evidence->frames, stack_frame_at(stack, word, false));
    }
    /* Go links all its frames. */
    uint64_t link = registers->rbp;
    for (size_t i = 0; link && i < RUNTIME_FRAMES; i++, link = stack_word(stack, link)) {
        uint64_t word = stack_word(stack, link + sizeof link);
        array_push(&evidence->frames, stack_frame_at(stack, word, false));
    }
}

static bool mentions(const struct evidence *evidence, struct bytes text)
{
    array_each (frame, &evidence->frames)
        if (references_text(evidence->stack, frame, text))
            return true;
    return false;
}

static bool passes(const struct evidence *evidence, struct bytes text)
{
    array_each (frame, &evidence->frames)
        if (references_argument(evidence->stack, frame, text))
            return true;
    return false;
}

static bool is_in(const struct evidence *evidence, const char *part_of_name)
{
    array_each (frame, &evidence->frames)
        if (frame->symbol && strstr(frame->symbol, part_of_name))
            return true;
    return false;
}

static bool is_linked_with(const struct evidence *evidence, struct bytes text)
{
    const struct module *searched = NULL;
    array_each (frame, &evidence->frames) {
        if (!frame->module || frame->module == searched)
            continue;
        searched = frame->module;
        if (references_find_text(searched, text))
            return true;
    }
    return false;
}

/* The last `mark` in `text`, or its end. */
static const char *find_last(const char *text, const char *mark)
{
    const char *last = text + strlen(text);
    for (const char *at = text; (at = strstr(at, mark)); at++)
        last = at;
    return last;
}

/* The first match of group 1 that is not in Go's runtime, or NULL. */
static char *find_place(const char *text, const char *pattern)
{
    regex_t expression;
    if (regcomp(&expression, pattern, REG_EXTENDED | REG_NEWLINE))
        return NULL;
    char *found = NULL;
    for (regmatch_t match[2]; !found && !regexec(&expression, text, 2, match, 0);
         text += match[0].rm_eo) {
        size_t length = (size_t)(match[1].rm_eo - match[1].rm_so);
        if (!memmem(text + match[1].rm_so, length, "runtime/", strlen("runtime/")))
            found = alloc_copy(text + match[1].rm_so, length);
    }
    regfree(&expression);
    return found;
}

/* Each of the following returns whether its runtime is the one that aborts. */
static bool name(struct abort_cause *cause, const char *kind, char *place)
{
    snprintf(cause->kind, sizeof cause->kind, "%s", kind);
    cause->place = place;
    return true;
}

static bool ask_glibc(const struct evidence *evidence, struct abort_cause *cause)
{
    static const char *const messages[][2] = {
        {"*** stack smashing detected ***", "stack-smash"},
        {"*** buffer overflow detected ***", "buffer-overflow"},
        {"Assertion ", "assertion"},
        {"double free", "double-free"},
        {"(): invalid pointer", "invalid-free"},
        {"malloc(): ", "heap-corruption"},
        {"free(): ", "heap-corruption"},
        {"realloc(): ", "heap-corruption"},
        {"corrupted ", "heap-corruption"},
    };
    AUTO_FREE char *message = runtime_abort_message(evidence->stack);
    for (size_t i = 0; message && i < COUNT_OF(messages); i++)
        if (strstr(message, messages[i][0]))
            return name(cause, messages[i][1],
                        find_place(message, " ([^ ]+:[0-9]+): .*Assertion `"));
    return message;
}

static bool ask_musl(const struct evidence *evidence, struct abort_cause *cause)
{
    if (!mentions(evidence, WHOLE_TEXT("Assertion failed: %s (%s: %s: %d)\n")))
        return false;
    const char *message = find_last(evidence->errors, "Assertion failed: ");
    return name(cause, "assertion",
                find_place(message, "Assertion failed: .* \\((.*: [0-9]+)\\)$"));
}

static bool ask_cpp(const struct evidence *evidence, struct abort_cause *cause)
{
    if (mentions(evidence, WHOLE_TEXT("%s:%d: %s: Assertion '%s' failed.\n")))
        return name(cause, "assertion", NULL);
    /* The default handlers of std::terminate(), in libstdc++ and libc++. */
    bool by_default = mentions(evidence, WHOLE_TEXT("  what():  ")) ||
                      mentions(evidence, WHOLE_TEXT("terminate called recursively\n")) ||
                      mentions(evidence, TEXT_START("terminating with %s exception of type")) ||
                      mentions(evidence, TEXT_START("terminating due to %s exception of type"));
    if (!by_default && !is_in(evidence, "_ZSt9terminatev"))
        return false;
    cause->out_of_memory = runtime_has_bad_alloc(evidence->stack, evidence->thread_pointer);
    return name(cause, by_default ? "uncaught-exception" : "abort", NULL);
}

/* Whether `address` is the start of a function that refers to `text`, or holds a pointer to one. */
static bool is_function_with(const struct stack *stack, uint64_t address, struct bytes text)
{
    uint64_t code = stack_is_code(stack, address) ? address : stack_word(stack, address);
    struct frame function = stack_frame_at(stack, code, true);
    return stack_function(stack, &function).start == code &&
           references_text(stack, &function, text);
}

/* Whether the function of `frame` refers to `text`, or calls one that does. */
static bool reaches(const struct stack *stack, const struct frame *frame, struct bytes text)
{
    address_list callees = {0};
    references_list_callees(stack, stack_function(stack, frame), &callees);
    bool found = references_text(stack, frame, text);
    array_each (callee, &callees)
        found = found || is_function_with(stack, *callee, text);
    array_free(&callees);
    return found;
}

static bool ends_report(const struct stack *stack, const struct frame *frame)
{
    return references_text(stack, frame, WHOLE_TEXT("ABORTING\n")) ||
           reaches(stack, frame, WHOLE_TEXT("UndefinedBehaviorSanitizer"));
}

/* Whether a sanitizer's code comes before any that is known to be the program's. */
static bool is_in_sanitizer(const struct evidence *evidence)
{
    array_each (frame, &evidence->frames) {
        bool has_sanitizer =
            frame->module && references_find_text(frame->module, TEXT_START("SUMMARY: %s: %s"));
        bool own = frame_is_own(frame);
        if (own && (!has_sanitizer || frame->symbol))
            return false;
        if (has_sanitizer && (!own || ends_report(evidence->stack, frame)))
            return true;
    }
    return false;
}

/* Its report ends with "SUMMARY: AddressSanitizer: heap-buffer-overflow ...". */
static bool ask_sanitizer(const struct evidence *evidence, struct abort_cause *cause)
{
    static const char mark[] = "Sanitizer: ";
    static const char *const shortages[] = {"out-of-memory", "allocation-size-too-big",
                                            "rss-limit-exceeded"};
    cause->out_of_memory = mentions(evidence, TEXT_START("ERROR: %s failed to %s 0x%zx (%zd)"));
    const char *summary = find_last(evidence->errors, "SUMMARY: ");
    const char *kind = strstr(summary, mark);
    if (!kind || kind > strchrnul(summary, '\n') || !is_in_sanitizer(evidence))
        return cause->out_of_memory;
    kind += strlen(mark);
    size_t length = 0;
    for (; length < sizeof cause->kind - 1; length++) {
        if (!isalnum((uint8_t)kind[length]) && kind[length] != '-')
            break;
        cause->kind[length] = (char)tolower((uint8_t)kind[length]);
    }
    if (length)
        cause->kind[length] = '\0';
    for (size_t i = 0; i < COUNT_OF(shortages); i++)
        cause->out_of_memory |= strcmp(cause->kind, shortages[i]) == 0;
    return true;
}

/* The function that aborts for want of memory has a pointer to a hook with the message. Link-time
 * optimization makes that a call, as to a function of the program, so it takes a second message. */
static bool is_rust_allocation_error(const struct stack *stack, const struct frame *frame)
{
    struct bytes message = TEXT_START("memory allocation of ");
    if (reaches(stack, frame, message))
        return reaches(stack, frame, TEXT_START("note: run with `RUST_BACKTRACE"));
    address_list pointers = {0};
    references_list(stack, stack_function(stack, frame), &pointers);
    bool found = false;
    array_each (hook, &pointers)
        found = found || is_function_with(stack, *hook, message);
    array_free(&pointers);
    return found;
}

static bool ask_rust(const struct evidence *evidence, struct abort_cause *cause)
{
    if (!is_linked_with(evidence, TEXT_START(RUST_MARK)))
        return false;
    if (mentions(evidence, TEXT_START(RUST_PANIC_MESSAGE)) ||
        mentions(evidence, TEXT_START(RUST_OLD_PANIC_MESSAGE)))
        return name(cause, "panic",
                    find_place(evidence->errors, "panicked at.* ([^ ]+\\.rs:[0-9]+:[0-9]+)"));
    cause->out_of_memory = is_in(evidence, "handle_alloc_error");
    array_each (frame, &evidence->frames)
        cause->out_of_memory |= is_rust_allocation_error(evidence->stack, frame);
    return cause->out_of_memory;
}

static bool ask_go(const struct evidence *evidence, struct abort_cause *cause)
{
    if (!is_linked_with(evidence, TEXT_START("\xff Go buildinf:")))
        return false;
    if (mentions(evidence, TEXT_START("panic on system stack"))) {
        const char *traceback = find_last(evidence->errors, "]:\npanic(");
        return name(cause, "panic", find_place(traceback, "^\t([^ ]+\\.go:[0-9]+)"));
    }
    cause->out_of_memory = passes(evidence, TEXT_START("out of memory")) ||
                           passes(evidence, TEXT_START("runtime: out of memory")) ||
                           passes(evidence, TEXT_START("runtime: cannot allocate memory"));
    return cause->out_of_memory;
}

bool abort_is_glib_allocation(const struct stack *stack)
{
    struct evidence evidence = {stack, stack->frames};
    evidence.frames.count = MIN(stack->frames.count, RUNTIME_FRAMES);
    return passes(&evidence, WHOLE_TEXT("%s: failed to allocate %lu bytes"));
}

struct abort_cause abort_cause_find(const struct stack *stack,
                                    const struct user_regs_struct *registers, const char *errors)
{
    struct evidence evidence = {stack, {0}, registers->fs_base, errors};
    gather_frames(&evidence, registers);
    struct abort_cause cause = {"abort"};
    bool known = ask_glibc(&evidence, &cause) || ask_musl(&evidence, &cause) ||
                 ask_cpp(&evidence, &cause) || ask_sanitizer(&evidence, &cause) ||
                 ask_rust(&evidence, &cause) || ask_go(&evidence, &cause);
    if (!known)
        cause.out_of_memory = abort_is_glib_allocation(stack);
    array_free(&evidence.frames);
    return cause;
}
