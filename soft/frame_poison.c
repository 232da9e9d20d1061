#include "soft/frame_poison.h"

#include <unistd.h>

#include "forkserver/heap/fast/shadow.h"
#include "soft/checked_code.h"
#include "soft/emit.h"
#include "soft/shadow_code.h"

#define WORD           8
#define CANARY_REACH   12 /* instructions between the uses of its two copies */
#define PROLOGUE_LIMIT 24 /* instructions */
#define FRAME_LIMIT    4096

static bool decode(struct unit *unit, uint64_t address, struct instruction *instruction)
{
    return regions_decode(&unit->translator->regions, unit->region, address, instruction);
}

static bool rules_at(const struct region *region, uint64_t address, struct frame_rules *rules)
{
    return eh_frame_rules(region->checked->tables, address - region->mapping.bias, rules);
}

static bool is_callee_saved(int reg)
{
    return reg == GPR_RBX || reg == GPR_RBP || reg > REGISTER_R11;
}

/* As against passing an argument. The tables may say so only after the whole prologue. */
static bool saves_register(struct unit *unit, const struct instruction *push, int reg)
{
    struct frame_rules rules;
    if (!is_callee_saved(reg) || !rules_at(unit->region, push->address, &rules) || rules.saved[reg])
        return false;
    struct instruction next = *push;
    for (int i = 0; i < PROLOGUE_LIMIT && next.flow.kind == FLOW_NEXT; i++) {
        if (rules_at(unit->region, next.flow.next, &rules) && rules.saved[reg])
            return true;
        if (!decode(unit, next.flow.next, &next))
            break;
    }
    return false;
}

static bool uses_canary(const struct instruction *instruction)
{
    return instruction->info.attributes & ZYDIS_ATTRIB_HAS_SEGMENT_FS &&
           instruction->info.raw.disp.value == CANARY_OFFSET;
}

/* Its operand that is a word at a constant place in the frame, or NULL. */
static const ZydisDecodedOperand *frame_word(const struct instruction *instruction)
{
    for (size_t i = 0; i < instruction->info.operand_count_visible; i++) {
        const ZydisDecodedOperand *operand = &instruction->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->size == WORD * 8 &&
            operand->mem.type == ZYDIS_MEMOP_TYPE_MEM && !operand->mem.index &&
            (operand->mem.base == ZYDIS_REGISTER_RSP || operand->mem.base == ZYDIS_REGISTER_RBP))
            return operand;
    }
    return NULL;
}

static void mark_word(struct unit *unit, const struct instruction *instruction,
                      const ZydisDecodedOperand *word, uint8_t poison)
{
    shadow_code_mark(unit, instruction, instruction_gpr(word->mem.base), word->mem.disp.value,
                     poison);
}

/* The thread's canary is loaded, and then stored in the frame or compared with the copy there; or
 * that copy is loaded first. It does no harm to clear a word that is no canary. */
static void follow_canary(struct unit *unit, const struct instruction *instruction)
{
    const ZydisDecodedOperand *own = frame_word(instruction);
    int loaded = instruction_operand_gpr(instruction->operands);
    if (instruction->info.mnemonic != ZYDIS_MNEMONIC_MOV || loaded < 0 ||
        (!own && !uses_canary(instruction)))
        return;
    struct instruction next = *instruction;
    for (int i = 0;
         i < CANARY_REACH && decode(unit, next.flow.next, &next) && next.flow.kind == FLOW_NEXT;
         i++) {
        const ZydisDecodedOperand *word = own ? NULL : frame_word(&next);
        if (own && uses_canary(&next))
            mark_word(unit, instruction, own, 0);
        if (word && word->actions & ZYDIS_OPERAND_ACTION_MASK_READ)
            mark_word(unit, instruction, word, 0);
        else if (word && instruction_operand_gpr(&next.operands[1]) == loaded)
            mark_word(unit, instruction, word, POISON_CANARY);
        if (instruction_changed_gprs(&next) & (1U << GPR_RSP | 1U << loaded) ||
            (word && instruction_operand_gpr(&next.operands[word == next.operands]) == loaded))
            break;
    }
}

/* Registers that have been loaded back are not popped. */
static void leave_frame(struct unit *unit, const struct instruction *instruction)
{
    struct frame_rules rules;
    shadow_code_mark(unit, instruction, GPR_RBP, 0, 0);
    if (!rules_at(unit->region, instruction->address, &rules) || rules.base != GPR_RBP)
        return;
    for (int reg = 0; reg < GPR_COUNT; reg++)
        if (rules.saved[reg] && reg != GPR_RBP)
            shadow_code_mark(unit, instruction, GPR_RBP, rules.offset + rules.saved[reg], 0);
}

/* longjmp() and exceptions leave frames by giving the stack pointer a value from elsewhere. */
static void follow_unwinding(struct unit *unit, const struct instruction *instruction)
{
    const ZydisDecodedOperand *source = &instruction->operands[1];
    struct operand value = {OPERAND_VALUE, (int8_t)instruction_operand_gpr(source), REGISTER_NONE};
    if (source->type == ZYDIS_OPERAND_TYPE_MEMORY)
        value = shadow_code_address(source);
    if (source->type == ZYDIS_OPERAND_TYPE_MEMORY && source->mem.type == ZYDIS_MEMOP_TYPE_MEM)
        value.type = OPERAND_MEMORY;
    bool is_own = value.type == OPERAND_VALUE && (value.base == GPR_RSP || value.base == GPR_RBP);
    if (value.base >= 0 && !is_own)
        shadow_code_gate(unit, instruction, (struct check_gate){{.index = TASK_UNWIND}, value});
}

void frame_poison_emit(struct unit *unit, const struct instruction *instruction, bool covered)
{
    const struct flow *flow = &instruction->flow;
    int reg = instruction_operand_gpr(instruction->operands);
    switch (instruction->info.mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        if (covered && flow->target != flow->next)
            shadow_code_mark(unit, instruction, GPR_RSP, -WORD, POISON_RETURN);
        return;
    case ZYDIS_MNEMONIC_RET:
        shadow_code_mark(unit, instruction, GPR_RSP, 0, 0);
        return;
    case ZYDIS_MNEMONIC_PUSH:
        if (covered && saves_register(unit, instruction, reg))
            shadow_code_mark(unit, instruction, GPR_RSP, -WORD, POISON_SLOT);
        return;
    case ZYDIS_MNEMONIC_POP:
        if (covered && is_callee_saved(reg))
            shadow_code_mark(unit, instruction, GPR_RSP, 0, 0);
        return;
    case ZYDIS_MNEMONIC_LEAVE:
        if (covered)
            leave_frame(unit, instruction);
        return;
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_LEA:
        if (reg == GPR_RSP && (covered || !unit->region->checked->has_own_stacks))
            follow_unwinding(unit, instruction);
        else if (covered)
            follow_canary(unit, instruction);
        return;
    default:
        return;
    }
}

static void poison_slot(int memory, uint64_t address, uint8_t poison)
{
    uint64_t word = poison_word(poison);
    (void)!pwrite(memory, &word, sizeof word, (off_t)shadow_of(address));
}

static void poison_thread(struct regions *regions, struct registers at)
{
    for (int i = 0; i < FRAME_LIMIT; i++) {
        uint64_t inside = at.rip - (i > 0);
        const struct region *region = regions_fixed(regions, inside);
        struct frame_rules rules;
        if (!region || !rules_at(region, inside, &rules) || !rules.returns)
            return;
        uint64_t top = (rules.base == GPR_RSP ? at.rsp : at.rbp) + (uint64_t)rules.offset;
        if (top <= at.rsp || pread(regions->memory, &at.rip, WORD, (off_t)(top - WORD)) != WORD ||
            (rules.saved[GPR_RBP] &&
             pread(regions->memory, &at.rbp, WORD, (off_t)top + rules.saved[GPR_RBP]) != WORD))
            return;
        for (int reg = 0; reg < GPR_COUNT; reg++)
            if (rules.saved[reg] && is_callee_saved(reg))
                poison_slot(regions->memory, top + (uint64_t)rules.saved[reg], POISON_SLOT);
        poison_slot(regions->memory, top - WORD, POISON_RETURN);
        at.rsp = top;
    }
}

void frame_poison_snapshot(struct translator *translator)
{
    const struct orders *orders = &translator->channel->orders;
    const struct mapping *shadow = layout_find(translator->regions.snapshot, SHADOW_ADDRESS);
    for (size_t i = 0; shadow && i < orders->thread_count; i++)
        poison_thread(&translator->regions, orders->threads[i]);
}
