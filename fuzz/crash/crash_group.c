/* crash_group.c: gives crashes of one bug the same signature, and others a different one. It is
 * made of file names and ELF addresses only, so it is the same in every process. */
#include <fnmatch.h>
#include <regex.h>
#include <string.h>
#include <sys/mman.h>
#include <xxhash.h>

#include "fuzz/crash/crash.h"
#include "props/instruction.h"
#include "util/alloc.h"

#define GROUP_FRAMES 3
/* Where a stripped program holds its runtime, this many frames reach past abort() and its like. */
#define BLIND_FRAMES 12
/* A function that is on the stack this often has run away. */
#define RECURSION_DEPTH     4
#define OUTER_STACK_BYTES   MIB
#define SMASHED_FRAME_WORDS 8192

/* Functions of the runtimes, as they are named when linked into the program. */
static const char *const runtime_names[] = {
    "abort", "raise", "gsignal", "kill", "tgkill", "pthread_kill", "exit", "_exit", "_Exit",
    "malloc", "calloc", "realloc", "free", "cfree", "malloc_printerr", "munmap_chunk", "_int_*",
    "__pthread_kill*", "__assert*", "__libc_*", "__stack_chk_fail*", "__fortify_fail*",
    "__chk_fail", "__*_chk", "__mem*", "__str*", "__stp*", "__wcs*", "__restore_sigs",
    "__run_exit_handlers", "memcpy", "memmove", "memset", "memcmp", "strlen", "strcpy",
    /* C++ */
    "__cxa_*", "_ZSt9terminatev", "_ZSt*__throw_*", "_ZN10__cxxabiv1*", "_ZN9__gnu_cxx27__verbose*",
    "_Zd[la]Pv*", "__clang_call_terminate",
    /* The sanitizers */
    "__[atm]san_*", "__ubsan_*", "__sanitizer_*", "__interceptor_*", "_ZN6__[atm]san*",
    "_ZN7__ubsan*", "_ZN11__sanitizer*",
    /* Rust and Go */
    "*rust_panic*", "*rust_start_panic*", "*rust_begin_unwind*", "*rust_abort*",
    "*4core9panicking*", "*3std9panicking*", "*3std3sys*", "*3std7process5abort*", "runtime.*"};

static bool is_own(const struct frame *frame)
{
    if (!frame->module || !frame->module->traced)
        return false;
    for (size_t i = 0; frame->symbol && i < COUNT_OF(runtime_names); i++)
        if (fnmatch(runtime_names[i], frame->symbol, 0) == 0)
            return false;
    return true;
}

static bool is_same_function(const struct frame *a, const struct frame *b)
{
    return a->module == b->module && a->function == b->function;
}

static void mix(struct crash *crash, const struct frame *frame, uint64_t address)
{
    const char *name = frame->module ? frame->module->name : "";
    crash->signature = XXH3_64bits_withSeed(name, strlen(name), crash->signature + address);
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

/* The first match of group 1 that is not in Go's runtime, or NULL. */
static char *find_text(const char *text, const char *pattern)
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

/* Where a panic or a failed assertion says that it happened, or NULL. */
static char *find_stated_place(const struct crash *crash)
{
    static const char *const patterns[][2] = {
        {"panic", "panicked at.* ([^ ]+\\.rs:[0-9]+:[0-9]+)"},
        {"panic", "^\t([^ ]+\\.go:[0-9]+)"},
        {"assertion", " ([^ ]+:[0-9]+): .*Assertion `"},
        {"assertion", "Assertion failed: .* \\((.*: [0-9]+)\\)$"},
    };
    char *place = NULL;
    for (size_t i = 0; !place && i < COUNT_OF(patterns); i++)
        if (strcmp(crash->kind, patterns[i][0]) == 0)
            place = find_text(crash->errors, patterns[i][1]);
    return place;
}

static void group_by_frames(struct crash *crash)
{
    const frame_list *frames = &crash->stack.frames;
    const struct frame *chosen[BLIND_FRAMES], *top = frames->items;
    bool blind = !moment_is_fault(&crash->moment) && is_own(top);
    size_t count = 0, wanted = blind ? BLIND_FRAMES : GROUP_FRAMES;
    for (size_t i = first_reported_frame(crash); i < frames->count && count < wanted; i++) {
        /* How deep a recursion had gone makes no difference. */
        bool counts = is_own(&frames->items[i]);
        for (size_t j = 0; j < count; j++)
            counts &= !is_same_function(chosen[j], &frames->items[i]);
        if (counts)
            chosen[count++] = &frames->items[i];
    }
    if (!count)
        chosen[count++] = top;
    crash->place = *chosen[0];
    /* A panic's own frames are many, and can seldom be told from the program's. */
    if (blind || !is_own(chosen[0]) || strcmp(crash->kind, "panic") == 0)
        crash->stated_place = find_stated_place(crash);
    if (crash->stated_place) {
        crash->signature = XXH3_64bits(crash->stated_place, strlen(crash->stated_place));
        return;
    }
    for (size_t i = 0; i < count; i++)
        mix(crash, chosen[i], i + 1 < wanted ? end_of_block(chosen[i]) : chosen[i]->function);
}

static bool recurs(const frame_list *frames, const struct frame *function)
{
    size_t calls = 0;
    array_each (frame, frames)
        calls += frame->module && is_same_function(frame, function);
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
    for (uint64_t depth = 0; mapping < end && (depth += sizeof depth) < OUTER_STACK_BYTES;) {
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
        if (is_own(frame) && (!victim || (stack->smashed && moment_is_fault(&crash->moment))))
            victim = frame;
    if (victim && stack_is_code(stack, stack->frames.items[0].pc))
        return *victim;
    /* It has returned, but below its frame lies the return address of its last call. */
    for (uint64_t i = 2; i < SMASHED_FRAME_WORDS; i++) {
        uint64_t word = stack_word(stack, crash->moment.registers.rsp - i * sizeof word);
        if (!stack_is_return_address(stack, word))
            continue;
        struct frame frame = stack_frame_at(stack, word, false);
        if (is_own(&frame))
            return frame;
    }
    return (struct frame){stack->frames.items[0].pc, true};
}

void crash_group(struct crash *crash)
{
    /* One bad index can reach past a block, into a freed one or into no memory at all. */
    const char *kind = strstr(crash->kind, "-read") ?: strstr(crash->kind, "-write") ?: crash->kind;
    crash->signature = XXH3_64bits(kind, strlen(kind));
    if (crash->grouping == GROUP_BY_VICTIM) {
        crash->place = find_victim(crash);
        mix(crash, &crash->place, crash->place.function);
    } else if (crash->grouping == GROUP_BY_RECURSION && find_recursion(crash)) {
        mix(crash, &crash->place, crash->place.function);
    } else if (crash->grouping == GROUP_BY_ALLOCATION) {
        crash->place = stack_frame_at(&crash->stack, crash->block.allocated_by, false);
        mix(crash, &crash->place, crash->place.address);
    } else {
        group_by_frames(crash);
    }
}
