#include "fuzz/crash/stack.h"

#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "forkserver/heap/arena.h"
#include "props/functions.h"
#include "props/instruction.h"
#include "props/symbols.h"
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

static int set_context(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
                       void *stack)
{
    (void)module, (void)name, (void)base;
    *context = stack;
    return DWARF_CB_OK;
}

/* The checking allocator may be a new file in every run, so it must not become a module of the
 * program. Only absolute paths do. */
static void read_layout(struct stack *stack, struct program *program)
{
    AUTO_FREE char *path = alloc_format("/proc/%d/maps", stack->thread);
    AUTO_FREE char *text = NULL;
    if (file_read(path, 256 * MIB, &text, NULL, &(struct error){0}))
        return;
    for (char *name = text; (name = strstr(name, "/" ARENA_LIBRARY "\n")); name++) {
        char *line = memrchr(text, '\n', (size_t)(name - text)) ?: text;
        *(char *)rawmemchr(line, '/') = '.';
    }
    layout_parse(&stack->layout, program, text);
}

void stack_open(struct stack *stack, struct program *program, pid_t thread)
{
    /* By build id only: libdw's standard search would ask debuginfod servers. */
    static const Dwfl_Callbacks files = {find_elf, dwfl_build_id_find_debuginfo};
    static const Dwfl_Thread_Callbacks threads = {
        .next_thread = next_thread,
        .memory_read = read_word,
        .set_initial_registers = set_registers,
    };
    AUTO_FREE char *path = alloc_format("/proc/%d/mem", thread);
    *stack = (struct stack){
        .memory = open(path, O_RDONLY | O_CLOEXEC), .thread = thread, .dwfl = dwfl_begin(&files)};
    read_layout(stack, program);
    stack->module_count = program_module_count(program);
    stack->functions = alloc_zeroed(stack->module_count, sizeof(struct functions *));
    dwfl_linux_proc_report(stack->dwfl, thread);
    dwfl_report_end(stack->dwfl, NULL, NULL);
    dwfl_getmodules(stack->dwfl, set_context, stack, 0);
    dwfl_attach_state(stack->dwfl, NULL, thread, &threads, stack);
}

void stack_close(struct stack *stack)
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
    array_free(&stack->frames);
    stack->thread = 0;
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

void stack_unwind(struct stack *stack, const struct user_regs_struct *registers)
{
    stack->frames.count = 0;
    stack->smashed = false;
    bool in_code = stack_is_code(stack, registers->rip), lost = true;
    if (in_code)
        add_frames(stack, registers);
    if (!stack->frames.count)
        array_push(&stack->frames, stack_frame_at(stack, registers->rip, true));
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

/* Each unit is asked in turn: libdw's own look-up needs an index that Clang does not write. */
const char *stack_source(const struct stack *stack, const struct frame *frame, int *line)
{
    Dwfl_Module *module = dwfl_addrmodule(stack->dwfl, inner_address(frame));
    Dwarf_Addr bias;
    for (Dwarf_Die *unit = NULL; (unit = dwfl_module_nextcu(module, unit, &bias));) {
        uint64_t address = inner_address(frame) - bias;
        Dwarf_Line *found = dwarf_haspc(unit, address) > 0 ? dwarf_getsrc_die(unit, address) : NULL;
        if (found && dwarf_lineno(found, line) == 0)
            return dwarf_linesrc(found, NULL, NULL);
    }
    return NULL;
}
