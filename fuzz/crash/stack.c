#include "fuzz/crash/stack.h"

#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "forkserver/caller/table.h"
#include "forkserver/common/abi.h"
#include "forkserver/heap/arena.h"
#include "props/frame_shape.h"
#include "props/functions.h"
#include "props/instruction.h"
#include "props/symbols.h"
#include "props/unpacked.h"
#include "util/alloc.h"
#include "util/file.h"

/* How far up the stack to look for the caller of code that has no unwinding tables. */
#define SCAN_BYTES (32 * KIB)

size_t stack_read(const struct stack *stack, uint64_t address, void *out, size_t size)
{
    ssize_t got = pread(stack->memory, out, size, (off_t)address);
    return (size_t)MAX(got, 0);
}

uint64_t stack_word(const struct stack *stack, uint64_t address)
{
    uint64_t word = 0;
    stack_read(stack, address, &word, sizeof word);
    return word;
}

bool stack_is_code(const struct stack *stack, uint64_t address)
{
    const struct mapping *mapping = layout_find(&stack->layout, address);
    return mapping && mapping->protection & PROT_EXEC;
}

bool stack_is_return_address(const struct stack *stack, uint64_t address)
{
    uint8_t code[8];
    if (!stack_is_code(stack, address) ||
        stack_read(stack, address - sizeof code, code, sizeof code) != sizeof code)
        return false;
    struct flow flow;
    for (size_t size = 2; size <= sizeof code; size++)
        if (instruction_flow(&flow, (struct bytes){code + sizeof code - size, size}, 0) &&
            flow.next == size && (flow.kind == FLOW_CALL || flow.kind == FLOW_INDIRECT_CALL))
            return true;
    return false;
}

static struct extent find_function(const struct stack *stack, const struct frame *frame)
{
    struct functions **functions = &stack->functions[frame->module->index];
    if (!*functions)
        *functions = functions_create(frame->module);
    struct extent extent = functions_find(*functions, frame->address);
    return extent_holds(extent, frame->address) ? extent
                                                : (struct extent){frame->address, frame->address};
}

static uint64_t inner_address(const struct frame *frame)
{
    return frame->pc - !frame->interrupted;
}

struct extent stack_function(const struct stack *stack, const struct frame *frame)
{
    if (!frame->module)
        return (struct extent){0};
    struct extent extent = find_function(stack, frame);
    uint64_t bias = inner_address(frame) - frame->address;
    return (struct extent){extent.start + bias, extent.end + bias};
}

struct frame stack_frame_at(const struct stack *stack, uint64_t pc, bool interrupted)
{
    struct frame frame = {pc, interrupted};
    const struct mapping *mapping = layout_find(&stack->layout, inner_address(&frame));
    frame.in_allocator = mapping && strcmp(basename(mapping->path), ARENA_LIBRARY) == 0;
    if (!mapping || !mapping->module)
        return frame;
    frame.module = mapping->module;
    frame.address = inner_address(&frame) - mapping->bias;
    const struct symbol *symbol = symbols_find(frame.module, frame.address);
    frame.symbol = symbol ? symbol->name : NULL;
    frame.function = symbol ? symbol->start : find_function(stack, &frame).start;
    return frame;
}

static pid_t next_thread(Dwfl *dwfl, void *context, void **thread_context)
{
    (void)dwfl;
    const struct stack *stack = context;
    bool first = !*thread_context;
    *thread_context = context;
    return first ? stack->thread : 0;
}

static bool read_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *context)
{
    (void)dwfl;
    return stack_read(context, address, word, sizeof *word) == sizeof *word;
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
    const struct user_regs_struct *r = ((const struct stack *)context)->registers;
    const Dwarf_Word words[] = {r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi,
                                r->rbp, r->rsp, r->r8,  r->r9,  r->r10, r->r11,
                                r->r12, r->r13, r->r14, r->r15, r->rip};
    return dwfl_thread_state_registers(thread, 0, COUNT_OF(words), words);
}

/* A file may have changed since it was pinned, or exist only inside the sandbox. */
static int find_elf(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
                    char **file, Elf **elf)
{
    const struct stack *stack = *context;
    array_each (mapping, &stack->layout.mappings) {
        const struct module *known = mapping->module;
        if (known && known->content != known->path && strcmp(mapping->path, name) == 0)
            return dwfl_linux_proc_find_elf(module, context, known->content, base, file, elf);
    }
    AUTO_FREE char *inside = alloc_format("/proc/%d/root%s", stack->thread, name);
    return dwfl_linux_proc_find_elf(module, context, access(inside, R_OK) ? name : inside, base,
                                    file, elf);
}

/* A debug file's tables could change the frames, and so a bug's ID. */
static int find_no_debug_file(Dwfl_Module *module, void **context, const char *name,
                              Dwarf_Addr base, const char *file, const char *link, GElf_Word crc,
                              char **found)
{
    (void)module, (void)context, (void)name, (void)base, (void)file, (void)link, (void)crc;
    *found = NULL;
    return -1;
}

static int set_context(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
                       void *stack)
{
    (void)module, (void)name, (void)base;
    *context = stack;
    return DWARF_CB_OK;
}

/* The checking allocator may be a new file in every run, so it must not become a module of the
 * program. Only absolute paths do. */
void stack_read_layout(struct layout *layout, struct program *program, pid_t thread)
{
    AUTO_FREE char *path = alloc_format("/proc/%d/maps", thread);
    AUTO_FREE char *text = NULL;
    if (file_read(path, 256 * MIB, &text, NULL, &(struct error){0}))
        return;
    for (char *name = text; (name = strstr(name, "/" ARENA_LIBRARY "\n")); name++) {
        char *line = memrchr(text, '\n', (size_t)(name - text)) ?: text;
        *(char *)rawmemchr(line, '/') = '.';
    }
    layout_parse(layout, program, text);
    unpacked_attach(layout, program, thread, AGENT_BASE);
}

static int keep_if_file(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
                        void *stack_pointer)
{
    (void)context;
    const struct stack *stack = stack_pointer;
    Dwarf_Addr end;
    dwfl_module_info(module, NULL, NULL, &end, NULL, NULL, NULL, NULL);
    array_each (mapping, &stack->layout.mappings)
        if (mapping->module && mapping->module->unpacked && mapping->start < end &&
            base < mapping->end)
            return DWARF_CB_OK;
    dwfl_report_module(stack->dwfl, name, base, end);
    return DWARF_CB_OK;
}

/* libdw takes a memfd for a module, so a second round puts the unpacked ones in place of those. */
static void report_modules(struct stack *stack)
{
    dwfl_linux_proc_report(stack->dwfl, stack->thread);
    dwfl_report_end(stack->dwfl, NULL, NULL);
    dwfl_report_begin(stack->dwfl);
    dwfl_getmodules(stack->dwfl, keep_if_file, stack, 0);
    const struct module *last = NULL;
    array_each (mapping, &stack->layout.mappings) {
        const struct module *module = mapping->module;
        if (!module || !module->unpacked || module == last)
            continue;
        dwfl_report_elf(stack->dwfl, module->name, module->content, -1, mapping->bias, true);
        last = module;
    }
    dwfl_report_end(stack->dwfl, NULL, NULL);
}

void stack_open(struct stack *stack, struct program *program, pid_t thread)
{
    static const Dwfl_Callbacks files = {find_elf, find_no_debug_file};
    static const Dwfl_Thread_Callbacks threads = {
        .next_thread = next_thread,
        .memory_read = read_word,
        .set_initial_registers = set_registers,
    };
    AUTO_FREE char *path = alloc_format("/proc/%d/mem", thread);
    *stack = (struct stack){
        .memory = open(path, O_RDONLY | O_CLOEXEC), .thread = thread, .dwfl = dwfl_begin(&files)};
    stack_read_layout(&stack->layout, program, thread);
    stack->module_count = program_module_count(program);
    stack->functions = alloc_zeroed(stack->module_count, sizeof(struct functions *));
    report_modules(stack);
    dwfl_getmodules(stack->dwfl, set_context, stack, 0);
    dwfl_attach_state(stack->dwfl, NULL, thread, &threads, stack);
}

void stack_keep_frames(struct stack *stack)
{
    if (!stack->thread)
        return;
    for (uint32_t i = 0; i < stack->module_count; i++)
        if (stack->functions[i])
            functions_destroy(stack->functions[i]);
    free(stack->functions);
    dwfl_end(stack->dwfl);
    file_cleanup(&stack->memory);
    layout_free(&stack->layout);
    stack->thread = 0;
}

void stack_close(struct stack *stack)
{
    stack_keep_frames(stack);
    array_free(&stack->frames);
}

/* Without unwinding tables libdw guesses, and a bad guess is no sign of damage. */
static bool has_tables(const struct stack *stack, const struct frame *frame)
{
    Dwfl_Module *module = dwfl_addrmodule(stack->dwfl, inner_address(frame));
    Dwarf_Addr bias;
    Dwarf_CFI *tables = module ? dwfl_module_eh_cfi(module, &bias) : NULL;
    AUTO_FREE Dwarf_Frame *rules = NULL;
    return tables && dwarf_cfi_addrframe(tables, inner_address(frame) - bias, &rules) == 0;
}

static int add_frame(Dwfl_Frame *state, void *context)
{
    struct stack *stack = context;
    frame_list *frames = &stack->frames;
    Dwarf_Addr pc;
    bool interrupted;
    if (!dwfl_frame_pc(state, &pc, &interrupted))
        return DWARF_CB_ABORT;
    if (!interrupted && !stack_is_code(stack, pc)) {
        stack->smashed = true;
        for (size_t i = stack->first_unwound; i < frames->count; i++)
            stack->smashed &= has_tables(stack, &frames->items[i]);
        return DWARF_CB_ABORT;
    }
    /* The code of ours that calls a function directly is no part of the program. */
    if (!frames->count || pc - CALLER_BASE >= CALLER_CODE_SIZE)
        array_push(frames, stack_frame_at(stack, pc, interrupted));
    return frames->count < STACK_FRAME_LIMIT ? DWARF_CB_OK : DWARF_CB_ABORT;
}

static void add_frames(struct stack *stack, const struct user_regs_struct *registers)
{
    stack->registers = registers;
    stack->first_unwound = stack->frames.count;
    dwfl_getthread_frames(stack->dwfl, stack->thread, add_frame, stack);
    stack->registers = NULL;
}

/* Go on from a return address at most `reach` bytes up the stack. Most that are left over from
 * earlier calls soon lead nowhere, so the first that does not is taken. */
static void add_callers(struct stack *stack, struct user_regs_struct registers, size_t reach)
{
    for (uint64_t slot = registers.rsp, end = slot + reach; slot < end; slot += sizeof slot) {
        uint64_t word = stack_word(stack, slot);
        if (!stack_is_return_address(stack, word) || !has_tables(stack, &(struct frame){word}))
            continue;
        registers.rip = word - 1;
        registers.rsp = slot + sizeof slot;
        stack->frames.count = 1;
        stack->smashed = false;
        add_frames(stack, &registers);
        if (stack->frames.count > 1)
            stack->frames.items[1] = stack_frame_at(stack, word, false);
        if (stack->frames.count > 2 && !stack->smashed)
            return;
    }
}

/* Make `registers`, which are those of `frame` or of one that it has called, those of its call. */
static bool leave_frame(const struct stack *stack, const struct frame *frame,
                        struct user_regs_struct *registers)
{
    struct frame_shape shape;
    if (!frame_shape_at(frame->module, find_function(stack, frame), frame->address, &shape))
        return false;
    uint64_t top = registers->rsp;
    if (registers->rip != frame->pc && registers->rip != inner_address(frame)) {
        while (stack_word(stack, top) != frame->pc && top < registers->rsp + SCAN_BYTES)
            top += sizeof top;
        top += sizeof top;
    }
    uint64_t slot = top + (uint64_t)shape.size;
    if (!stack_is_return_address(stack, stack_word(stack, slot)))
        return false;
    registers->rip = stack_word(stack, slot) - 1;
    registers->rsp = slot + sizeof slot;
    if (shape.saved_rbp)
        registers->rbp = stack_word(stack, slot - (uint64_t)shape.saved_rbp);
    return true;
}

/* Replace libdw's guesses at the callers of unpacked code that has no tables. */
static void add_callers_of_unpacked(struct stack *stack, struct user_regs_struct registers)
{
    frame_list *frames = &stack->frames;
    for (size_t i = 0; i < frames->count && i + 1 < STACK_FRAME_LIMIT; i++) {
        const struct frame *frame = &frames->items[i];
        if (!frame->module || !frame->module->unpacked || has_tables(stack, frame) ||
            !leave_frame(stack, frame, &registers))
            continue;
        frames->count = i + 1;
        stack->smashed = false;
        add_frames(stack, &registers);
        if (frames->count > i + 1)
            frames->items[i + 1] = stack_frame_at(stack, registers.rip + 1, false);
    }
}

void stack_unwind(struct stack *stack, const struct user_regs_struct *registers)
{
    stack->frames.count = 0;
    stack->smashed = false;
    bool in_code = stack_is_code(stack, registers->rip), lost = true;
    if (in_code)
        add_frames(stack, registers);
    if (!stack->frames.count)
        array_push(&stack->frames, stack_frame_at(stack, registers->rip, true));
    add_callers_of_unpacked(stack, *registers);
    stack->guessed = false;
    array_each (frame, &stack->frames) {
        bool sure = has_tables(stack, frame);
        lost &= !sure;
        stack->guessed |= !sure;
    }
    /* musl and much assembly have no tables. After a call through a bad pointer, the caller is on
     * top of the stack. */
    if (lost)
        add_callers(stack, *registers, in_code ? SCAN_BYTES : sizeof(uint64_t));
}
