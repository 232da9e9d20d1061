#include "fuzz/crash/crash_kind.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "fuzz/crash/abort_cause.h"
#include "fuzz/crash/own_code.h"
#include "props/instruction.h"
#include "props/module.h"

/* How far below the stack pointer an access still belongs to the stack. */
#define STACK_REACH (64 * KIB)
/* How far code that is entered by accident is taken to run, and how much it pops. */
#define STRAY_BYTES 32
#define STRAY_WORDS 4

static void set_kind(struct crash *crash, const char *kind, const char *suffix)
{
    snprintf(crash->kind, sizeof crash->kind, "%s%s", kind, suffix);
}

static bool decode_at(const struct crash *crash, uint64_t pc, struct instruction *instruction)
{
    uint8_t code[ZYDIS_MAX_INSTRUCTION_LENGTH];
    size_t size = stack_read(&crash->stack, pc, code, sizeof code);
    return instruction_decode(instruction, (struct bytes){code, size}, pc);
}

/* A watched write, a breakpoint and a system call stop the thread after their instruction. */
static bool decode_culprit(const struct crash *crash, struct instruction *instruction)
{
    const struct frame *top = crash->stack.frames.items;
    if (moment_is_fault(&crash->moment) && crash->moment.signal.si_signo != SIGTRAP)
        return stack_is_code(&crash->stack, top->pc) && decode_at(crash, top->pc, instruction);
    if (moment_is_watched_access(&crash->moment) && decode_at(crash, top->pc, instruction) &&
        instruction->info.attributes & ZYDIS_ATTRIB_HAS_REP)
        return true; /* it has not finished */
    struct frame before = stack_frame_at(&crash->stack, top->pc, false);
    uint64_t pc = top->pc - 1 - (before.address - before.function);
    while (before.module && decode_at(crash, pc, instruction) && instruction->flow.next < top->pc)
        pc = instruction->flow.next;
    return before.module && decode_at(crash, pc, instruction) && instruction->flow.next == top->pc;
}

static uint64_t register_value(const struct user_regs_struct *r, ZydisRegister name)
{
    const uint64_t values[] = {r->rax, r->rcx, r->rdx, r->rbx, r->rsp, r->rbp, r->rsi, r->rdi,
                               r->r8,  r->r9,  r->r10, r->r11, r->r12, r->r13, r->r14, r->r15};
    bool general = name >= ZYDIS_REGISTER_RAX && name <= ZYDIS_REGISTER_R15;
    return general ? values[name - ZYDIS_REGISTER_RAX] : 0;
}

/* Of the memory operands, the one nearest to the fault; a string instruction has two. The kernel
 * gives no address for one that is not canonical, so that is taken from the operand. */
static const char *find_access(struct crash *crash, const struct instruction *instruction)
{
    const struct user_regs_struct *registers = &crash->moment.registers;
    const char *access = "";
    uint64_t nearest = UINT64_MAX, fault = crash->address;
    bool known = crash->has_address;
    for (size_t i = 0; i < instruction->info.operand_count; i++) {
        const ZydisDecodedOperand *operand = &instruction->operands[i];
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
            continue;
        uint64_t address = (operand->mem.base == ZYDIS_REGISTER_RIP
                                ? instruction->flow.next
                                : register_value(registers, operand->mem.base)) +
                           register_value(registers, operand->mem.index) * operand->mem.scale +
                           (uint64_t)operand->mem.disp.value;
        uint64_t distance = known ? MIN(fault - address, address - fault)
                                  : layout_find(&crash->stack.layout, address) != NULL;
        if (distance >= nearest)
            continue;
        nearest = distance;
        access = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? "-write" : "-read";
        crash->address = known ? fault : address;
        crash->has_address = true;
        crash->access_start = address;
        crash->access_size = operand->size / 8;
    }
    return access;
}

static struct arena_block read_block(const struct crash *crash, uint64_t page)
{
    struct arena_block block = {0};
    uint64_t table = ARENA_ADDRESS + offsetof(struct arena, blocks);
    stack_read(&crash->stack, table + page * sizeof block, &block, sizeof block);
    return block;
}

/* A guard page lies between two blocks, and an access to it is the nearer one's. */
static void find_block(struct crash *crash)
{
    uint64_t address = crash->address;
    uint64_t used = stack_word(&crash->stack, ARENA_ADDRESS + offsetof(struct arena, pages_used));
    if (!arena_holds(address))
        return;
    for (uint64_t page = MIN(arena_page(address), used) + 1; page-- && !crash->block.state;)
        crash->block = read_block(crash, page);
    uint64_t end = crash->block.start + crash->block.size;
    struct arena_block next = read_block(crash, arena_page(address) + 1);
    if (next.state && address >= end && next.start - address < address - end)
        crash->block = next;
}

static bool diagnose_heap_access(struct crash *crash, const char *access)
{
    find_block(crash);
    const struct arena_block *block = &crash->block;
    bool inside = crash->address - block->start < block->size;
    /* String functions read whole vectors, which may start before the block. */
    bool its_page = crash->address / ARENA_PAGE == block->start / ARENA_PAGE;
    if (block->state == BLOCK_FREED && (inside || its_page))
        set_kind(crash, "heap-use-after-free", access);
    else if (block->state && !inside)
        set_kind(crash, "heap-buffer-overflow", access);
    return crash->kind[0];
}

/* Without random addresses the usual heap starts right after the program's globals, and so hides an
 * access that runs off their end. The checking allocator leaves that page empty. */
static bool diagnose_end_of_globals(struct crash *crash, const char *access)
{
    array_each (mapping, &crash->stack.layout.mappings) {
        const struct module *module = mapping->module;
        if (!module || !module_is_program(module) || !module->traced)
            continue;
        uint64_t end = mapping->bias + module->segments.items[module->segments.count - 1].end;
        if (crash->address - ROUND_UP(end, ARENA_PAGE) < ARENA_PAGE)
            set_kind(crash, "global-buffer-overflow", access);
    }
    return crash->kind[0];
}

static bool diagnose_heap(struct crash *crash, const char *access)
{
    const struct stack *stack = &crash->stack;
    uint64_t fault = stack_word(stack, ARENA_ADDRESS + offsetof(struct arena, fault));
    if (fault == ARENA_SOUND)
        return crash->has_address &&
               (diagnose_heap_access(crash, access) || diagnose_end_of_globals(crash, access));
    crash->address = stack_word(stack, ARENA_ADDRESS + offsetof(struct arena, fault_address));
    crash->has_address = true;
    crash->result.status = SIGABRT;
    find_block(crash);
    if (fault == ARENA_CANARY)
        crash->grouping = GROUP_BY_ALLOCATION;
    set_kind(crash,
             fault == ARENA_CANARY        ? "heap-buffer-overflow-write"
             : fault == ARENA_DOUBLE_FREE ? "double-free"
                                          : "invalid-free",
             "");
    return true;
}

static void diagnose_abort(struct crash *crash, const struct abort_cause *cause)
{
    set_kind(crash, cause->kind, "");
    crash->stated_place = cause->place;
    if (cause->out_of_memory)
        crash->result = (struct run_result){OUTCOME_LIMIT, LIMIT_MEMORY, crash->result.ns};
    if (strcmp(crash->kind, "stack-smash") == 0)
        crash->grouping = GROUP_BY_VICTIM;
}

static bool is_writable(const struct crash *crash, uint64_t address)
{
    const struct mapping *mapping = layout_find(&crash->stack.layout, address);
    return mapping && mapping->protection & PROT_WRITE;
}

static bool is_stack_exhausted(const struct crash *crash)
{
    uint64_t top = crash->moment.registers.rsp;
    return crash->has_address && !is_writable(crash, crash->address) &&
           (top - crash->address < STACK_REACH || !is_writable(crash, top));
}

static bool has_returned_to_nowhere(const struct crash *crash)
{
    const struct user_regs_struct *registers = &crash->moment.registers;
    return !stack_is_code(&crash->stack, registers->rip) &&
           stack_word(&crash->stack, registers->rsp - sizeof(uint64_t)) == registers->rip &&
           crash->stack.frames.count == 1;
}

static bool is_filler(uint8_t byte)
{
    return byte == 0x00 || byte == 0xcc;
}

/* Whether nothing would go to `address` on purpose, as an exception or a coroutine might: it lies
 * inside an instruction, or in the filler between functions. */
static bool is_amiss(const struct stack *stack, uint64_t address)
{
    struct frame frame = stack_frame_at(stack, address, true);
    if (!stack_is_code(stack, address) || !frame_is_own(&frame))
        return false;
    struct extent function = stack_function(stack, &frame);
    if (function.start == function.end)
        return is_filler((uint8_t)stack_word(stack, address));
    uint64_t at = frame.function;
    for (struct flow flow; at < frame.address; at = flow.next)
        if (!instruction_flow(&flow, module_bytes(frame.module, at), at))
            return false;
    return at != frame.address;
}

/* A return address that has lost only its low bytes still leads to code, and that soon faults. Then
 * just below the stack lies such an address near the fault. */
static bool has_returned_astray(const struct crash *crash)
{
    const struct user_regs_struct *registers = &crash->moment.registers;
    for (uint64_t i = 1; i <= STRAY_WORDS; i++) {
        uint64_t landing = stack_word(&crash->stack, registers->rsp - i * sizeof landing);
        if (registers->rip - landing <= STRAY_BYTES &&
            !stack_is_return_address(&crash->stack, landing) && is_amiss(&crash->stack, landing))
            return true;
    }
    return false;
}

static void diagnose_signal(struct crash *crash, const char *access, bool at_return)
{
    int signal =
        crash->moment.signal.si_signo ? crash->moment.signal.si_signo : crash->result.status;
    bool memory = moment_is_fault(&crash->moment) && (signal == SIGSEGV || signal == SIGBUS);
    bool smashed = memory && (crash->stack.smashed || at_return || has_returned_to_nowhere(crash));
    crash->strayed =
        (memory || signal == SIGILL || signal == SIGTRAP) && has_returned_astray(crash);
    if (smashed || crash->strayed) {
        set_kind(crash, "stack-smash", "");
        crash->grouping = GROUP_BY_VICTIM;
    } else if (memory && is_stack_exhausted(crash)) {
        set_kind(crash, "stack-overflow", "");
        crash->grouping = GROUP_BY_RECURSION;
    } else if (memory) {
        set_kind(crash, "segv", access);
    } else if (signal == SIGABRT) {
        struct abort_cause cause =
            abort_cause_find(&crash->stack, &crash->moment.registers, crash->errors);
        diagnose_abort(crash, &cause);
    } else if (signal == SIGTRAP && abort_is_glib_allocation(&crash->stack)) {
        diagnose_abort(crash, &(struct abort_cause){"abort", .out_of_memory = true});
    } else if (!signal) {
        set_kind(crash, "exit-code", "");
    } else {
        set_kind(crash, "sig", sigabbrev_np(signal) ? sigabbrev_np(signal) : "rt");
        for (char *letter = crash->kind; *letter; letter++)
            *letter = (char)tolower((uint8_t)*letter);
    }
}

/* The innermost frame is then that of the instruction. */
static bool take_culprit(struct crash *crash, struct instruction *instruction)
{
    if (!decode_culprit(crash, instruction))
        return false;
    crash->instruction = instruction_text(instruction);
    crash->stack.frames.items[0] = stack_frame_at(&crash->stack, instruction->address, true);
    return true;
}

static void mark_heap_error(struct crash *crash, enum allocator allocator)
{
    crash->allocator = allocator;
    crash->check = CHECK_HEAP;
}

bool crash_diagnose_heap_access(struct crash *crash, enum allocator allocator, uint64_t address,
                                bool is_write)
{
    take_culprit(crash, &(struct instruction){0});
    crash->has_address = true;
    crash->address = address;
    if (diagnose_heap_access(crash, is_write ? "-write" : "-read"))
        mark_heap_error(crash, allocator);
    return crash->check;
}

void crash_diagnose(struct crash *crash, enum allocator allocator)
{
    const siginfo_t *signal = &crash->moment.signal;
    struct instruction instruction;
    bool decoded = take_culprit(crash, &instruction);
    enum flow_kind flow = decoded ? instruction.flow.kind : FLOW_NEXT;

    const char *access = "";
    if (moment_is_fault(&crash->moment) &&
        (signal->si_signo == SIGSEGV || signal->si_signo == SIGBUS)) {
        crash->has_address = signal->si_code != SI_KERNEL;
        crash->address = (uint64_t)signal->si_addr;
        bool jumps = flow == FLOW_INDIRECT_CALL || flow == FLOW_INDIRECT_JUMP;
        access = !decoded || (jumps && !crash->has_address) ? "-execute"
                                                            : find_access(crash, &instruction);
    }
    if (crash->has_address && flow == FLOW_RETURN)
        crash->address = stack_word(&crash->stack, crash->moment.registers.rsp);
    if (allocator && diagnose_heap(crash, access))
        mark_heap_error(crash, allocator);
    else
        diagnose_signal(crash, access, flow == FLOW_RETURN);
}
