#include "fuzz/crash/rust_panics.h"

#include <elf.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "fuzz/crash/references.h"
#include "props/module.h"
#include "util/alloc.h"
#include "util/file.h"

/* The code at the entry point names main() within this many bytes. */
#define START_CODE_BYTES 96
/* How many words of an argument may hold a pointer to the panic's location. */
#define ARGUMENT_WORDS 4

enum slot {
    SLOT_PANIC,  /* where a panic begins, before the hook; at first, the program's entry point */
    SLOT_UNWIND, /* where it starts to unwind, which resume_unwind() does as well */
    SLOT_RETURN, /* where the main thread passes only if its panic was caught */
};

struct rust_process {
    pid_t pid;
    uint64_t entry, panic_function, unwind_function;
    bool followed;
    struct stack stack;
    bool main_unwinds; /* the main thread has begun to unwind, and main() has not returned since */
    struct rust_panic last;
    struct rust_panic elsewhere; /* the last before that in another thread */
};

static struct rust_process *find_process(const struct rust_panics *panics, pid_t thread)
{
    array_each (process, &panics->processes)
        if ((*process)->pid && tgkill((*process)->pid, thread, 0) == 0)
            return *process;
    return NULL;
}

static uint64_t read_entry(pid_t pid)
{
    AUTO_FREE char *path = alloc_format("/proc/%d/auxv", pid);
    AUTO_FREE char *data = NULL;
    size_t size;
    if (file_read(path, MIB, &data, &size, &(struct error){0}))
        return 0;
    const Elf64_auxv_t *entries = (const Elf64_auxv_t *)data;
    for (size_t i = 0; i < size / sizeof *entries; i++)
        if (entries[i].a_type == AT_ENTRY)
            return entries[i].a_un.a_val;
    return 0;
}

void rust_panics_begin(struct rust_panics *panics, pid_t thread, bool is_program)
{
    struct rust_process *process = find_process(panics, thread);
    if (!is_program) {
        if (process)
            plain_set_breakpoint(thread, SLOT_PANIC, process->panic_function);
        return;
    }
    if (process)
        process->pid = 0;
    AUTO_FREE char *image = alloc_format("/proc/%d/exe", thread);
    uint64_t entry = target_is_rust(image) ? read_entry(thread) : panics->packed_entry;
    if (!entry)
        return;
    process = alloc_zeroed(1, sizeof *process);
    *process = (struct rust_process){thread, entry};
    array_push(&panics->processes, process);
    /* The runtime may be a library, which is loaded by then. */
    plain_set_breakpoint(thread, SLOT_PANIC, process->entry);
}

uint64_t rust_panics_find_packed(const struct rust_panics *panics, pid_t thread)
{
    struct stack stack;
    stack_open(&stack, panics->program, thread);
    uint64_t entry = 0;
    array_each (mapping, &stack.layout.mappings) {
        const struct module *module = mapping->module;
        if (module && module->unpacked && module->entry && target_is_rust(module->content))
            entry = module->entry + mapping->bias;
    }
    stack_close(&stack);
    return entry;
}

/* Where the runtime's function with this message starts, or 0. */
static uint64_t find_function(const struct rust_process *process, struct bytes message)
{
    const struct stack *stack = &process->stack;
    const struct mapping *program = layout_find(&stack->layout, process->entry);
    array_each (mapping, &stack->layout.mappings) {
        const struct module *module = mapping->module;
        if (!module || (mapping != program && strncmp(module->name, "libstd-", 7) != 0))
            continue;
        uint64_t user = references_find_user(module, message);
        if (user)
            return stack_frame_at(stack, user + mapping->bias, true).function + mapping->bias;
    }
    return 0;
}

static void follow(struct rust_process *process, struct program *program)
{
    stack_open(&process->stack, program, process->pid);
    process->panic_function = find_function(process, TEXT_START(RUST_PANIC_MESSAGE))
                                  ?: find_function(process, TEXT_START(RUST_OLD_PANIC_MESSAGE));
    process->unwind_function =
        find_function(process, TEXT_START("fatal runtime error: failed to initiate panic"))
            ?: find_function(process, TEXT_START("failed to initiate panic"));
    bool set = plain_set_breakpoint(process->pid, SLOT_PANIC, process->panic_function) &&
               plain_set_breakpoint(process->pid, SLOT_UNWIND, process->unwind_function);
    process->followed = set && process->panic_function;
}

/* The core::panic::Location at `address` as text, or NULL if there is none. */
static char *read_location(const struct stack *stack, uint64_t address)
{
    struct {
        uint64_t file, length;
        uint32_t line, column;
    } source;
    const struct mapping *mapping = layout_find(&stack->layout, address);
    char file[PATH_MAX];
    /* It is a constant of the program, which the message and the input are not. */
    if (!mapping || (!mapping->inode && mapping->protection & PROT_WRITE) ||
        stack_read(stack, address, &source, sizeof source) != sizeof source ||
        source.length >= sizeof file || !source.line || !source.column ||
        stack_read(stack, source.file, file, source.length) != source.length)
        return NULL;
    file[source.length] = '\0';
    if (!source.length || strlen(file) != source.length)
        return NULL;
    return alloc_format("%s:%u:%u", file, source.line, source.column);
}

/* Which argument holds it depends on the compiler's version and on what has been inlined. */
static char *find_location(const struct stack *stack, const struct user_regs_struct *registers)
{
    const uint64_t arguments[] = {registers->rdx, registers->rcx, registers->rsi, registers->rdi};
    char *place = NULL;
    for (size_t i = 0; !place && i < COUNT_OF(arguments); i++)
        place = read_location(stack, arguments[i]);
    for (size_t i = 0; !place && i < ARGUMENT_WORDS; i++)
        place = read_location(stack, stack_word(stack, registers->rdi + i * sizeof(uint64_t)));
    return place;
}

static void forget(struct rust_panic *panic)
{
    free(panic->place);
    array_free(&panic->frames);
    *panic = (struct rust_panic){0};
}

static void take_panic(struct rust_process *process, pid_t thread,
                       const struct user_regs_struct *registers)
{
    char *place = find_location(&process->stack, registers);
    /* The runtime panics again when a panic reaches code that must not unwind. */
    if (process->last.thread == thread && place && strstr(place, "core/src/panicking.rs:")) {
        free(place);
        return;
    }
    if (process->last.thread && process->last.thread != thread) {
        forget(&process->elsewhere);
        process->elsewhere = process->last;
    } else {
        forget(&process->last);
    }
    process->last = (struct rust_panic){thread, place, *registers};
    stack_unwind(&process->stack, registers);
    array_each (frame, &process->stack.frames)
        array_push(&process->last.frames, *frame);
}

/* Which of the unwound frames is the main() that the C library calls; 0 if none is. */
static size_t find_main(const struct rust_process *process)
{
    const struct stack *stack = &process->stack;
    address_list named = {0};
    references_list(stack, (struct extent){process->entry, process->entry + START_CODE_BYTES},
                    &named);
    size_t found = 0;
    for (size_t i = 1; i < stack->frames.count; i++) {
        uint64_t start = stack_function(stack, &stack->frames.items[i]).start;
        array_each (address, &named)
            if (start && (*address == start || stack_word(stack, *address) == start))
                found = i;
    }
    array_free(&named);
    return found;
}

/* The runtime catches a panic in the outermost function that knows the exit code for it. What that
 * calls catches nothing, so it comes to its return point only if the program's main() returns. */
static void watch_return(struct rust_process *process, const struct user_regs_struct *registers)
{
    struct stack *stack = &process->stack;
    stack_unwind(stack, registers);
    size_t catcher = find_main(process);
    while (catcher && !references_number(stack, &stack->frames.items[catcher], RUST_PANIC_EXIT))
        catcher--;
    if (catcher)
        plain_set_breakpoint(process->pid, SLOT_RETURN, stack->frames.items[catcher - 1].pc);
    process->main_unwinds = true;
}

void rust_panics_break(struct rust_panics *panics, pid_t thread,
                       const struct user_regs_struct *registers)
{
    struct rust_process *process = find_process(panics, thread);
    if (!process)
        return;
    if (registers->rip == process->entry)
        follow(process, panics->program);
    else if (registers->rip == process->panic_function)
        take_panic(process, thread, registers);
    else if (registers->rip == process->unwind_function)
        watch_return(process, registers);
    else
        process->main_unwinds = false;
}

static bool is_panicking(const struct rust_process *process)
{
    array_each (frame, &process->stack.frames)
        if (stack_function(&process->stack, frame).start == process->panic_function)
            return true;
    return false;
}

struct rust_verdict rust_panics_judge(struct rust_panics *panics, const struct ending *ending)
{
    struct rust_process *process = find_process(panics, ending->before.thread);
    if (!process || !process->followed)
        return (struct rust_verdict){RUST_UNKNOWN};
    if (!process->last.thread)
        return (struct rust_verdict){RUST_NO_PANIC};
    stack_unwind(&process->stack, &ending->moment.registers);
    int status = ending->wait_status;
    bool unwound = WIFEXITED(status) && WEXITSTATUS(status) == RUST_PANIC_EXIT &&
                   ending->before.thread == process->pid && process->main_unwinds &&
                   !find_main(process);
    if (!unwound && !is_panicking(process))
        return (struct rust_verdict){RUST_NO_PANIC};
    /* A thread that panics on learning of another's panic says little about the bug. */
    if (process->elsewhere.thread && process->last.thread == process->pid)
        return (struct rust_verdict){RUST_PANIC, &process->elsewhere, process->last.place};
    return (struct rust_verdict){RUST_PANIC, &process->last};
}

bool rust_panics_follows_all(const struct rust_panics *panics)
{
    array_each (process, &panics->processes)
        if (!(*process)->followed)
            return false;
    return true;
}

void rust_panics_free(struct rust_panics *panics)
{
    array_each (process, &panics->processes) {
        stack_close(&(*process)->stack);
        forget(&(*process)->last);
        forget(&(*process)->elsewhere);
        free(*process);
    }
    array_free(&panics->processes);
}
