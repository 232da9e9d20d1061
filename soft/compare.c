#include "soft/compare.h"

#include "soft/emit.h"

#define LOOK_AHEAD  6
#define VECTOR_SIZE 16
#define ASAN_SHADOW 0x7fff8000 /* a check before every access compares a byte there */

typedef bool instruction_test(const struct instruction *next, const struct instruction *first);

/* Whether one of the next few instructions passes `test`, going on past conditional branches. */
static bool followed_by(struct unit *unit, const struct instruction *first, uint64_t address,
                        instruction_test *test)
{
    struct instruction next;
    for (int i = 0;
         i < LOOK_AHEAD && regions_decode(&unit->translator->regions, unit->region, address, &next);
         i++) {
        if (test(&next, first))
            return true;
        if (next.flow.kind != FLOW_NEXT && next.flow.kind != FLOW_CONDITIONAL)
            break;
        address = next.flow.next;
    }
    return false;
}

static bool reads_flags(const struct instruction *next, const struct instruction *first)
{
    (void)first;
    return next->info.cpu_flags->tested & (ZYDIS_CPUFLAG_ZF | ZYDIS_CPUFLAG_CF | ZYDIS_CPUFLAG_SF);
}

static bool jumps_by_table(const struct instruction *next, const struct instruction *first)
{
    (void)first;
    return next->flow.kind == FLOW_INDIRECT_JUMP && !next->flow.slot;
}

static bool jumps_by_slot(const struct instruction *next, const struct instruction *first)
{
    (void)first;
    return next->flow.kind == FLOW_INDIRECT_JUMP && next->flow.slot;
}

/* Whether `next` compares the register that `first` has set. */
static bool compares_result(const struct instruction *next, const struct instruction *first)
{
    return next->info.mnemonic == ZYDIS_MNEMONIC_CMP &&
           next->operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           emit_register_number(next->operands[0].reg.value) ==
               emit_register_number(first->operands[0].reg.value);
}

static struct operand constant(int64_t value)
{
    return (struct operand){OPERAND_VALUE, REGISTER_NONE, REGISTER_NONE, 0, value};
}

static struct operand pointed_to(int reg)
{
    return (struct operand){OPERAND_MEMORY, (int8_t)reg, REGISTER_NONE};
}

/* Returns false for an operand that no input can be behind, or that the runtime cannot read. */
static bool describe(struct operand *out, const struct instruction *instruction, size_t index)
{
    const ZydisDecodedOperand *operand = &instruction->operands[index];
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        *out = constant(operand->imm.value.s);
        return true;
    }
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        bool relative = operand->mem.base == ZYDIS_REGISTER_RIP;
        *out = (struct operand){
            OPERAND_MEMORY, (int8_t)emit_register_number(operand->mem.base),
            (int8_t)emit_register_number(operand->mem.index), operand->mem.scale,
            operand->mem.disp.value + (relative ? (int64_t)instruction->flow.next : 0)};
        return operand->mem.segment != ZYDIS_REGISTER_FS &&
               operand->mem.segment != ZYDIS_REGISTER_GS && operand->mem.disp.value != ASAN_SHADOW;
    }
    ZydisRegister reg = operand->reg.value;
    ZydisRegisterClass class = ZydisRegisterGetClass(reg);
    if (class == ZYDIS_REGCLASS_XMM || class == ZYDIS_REGCLASS_YMM) {
        *out = (struct operand){OPERAND_VECTOR, ZydisRegisterGetId(reg)};
        return out->base < 16;
    }
    bool high = reg >= ZYDIS_REGISTER_AH && reg <= ZYDIS_REGISTER_BH;
    *out = (struct operand){high ? OPERAND_HIGH : OPERAND_VALUE, (int8_t)emit_register_number(reg),
                            REGISTER_NONE};
    return out->base >= 0 && reg != ZYDIS_REGISTER_RSP;
}

/* The last two operands, unless they are one register. */
static bool describe_pair(struct compare_gate *gate, const struct instruction *instruction)
{
    size_t last = instruction->info.operand_count_visible - 1U;
    struct operand left;
    struct operand right;
    if (!describe(&left, instruction, last - 1) || !describe(&right, instruction, last))
        return false;
    gate->left = left;
    gate->right = right;
    gate->constant = instruction->operands[last].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    return left.type == OPERAND_MEMORY || left.type != right.type || left.base != right.base;
}

/* Compilers test low <= x <= high by subtracting `low` with lea or add, then comparing. */
static bool describe_range(struct compare_gate *gate, struct unit *unit,
                           const struct instruction *instruction)
{
    const ZydisDecodedOperand *source = &instruction->operands[1];
    bool lea = instruction->info.mnemonic == ZYDIS_MNEMONIC_LEA;
    if (instruction->operands[0].type != ZYDIS_OPERAND_TYPE_REGISTER ||
        (lea ? source->mem.index != ZYDIS_REGISTER_NONE
             : source->type != ZYDIS_OPERAND_TYPE_IMMEDIATE))
        return false;
    int reg = emit_register_number(lea ? source->mem.base : instruction->operands[0].reg.value);
    int64_t added = lea ? source->mem.disp.value : source->imm.value.s;
    gate->left = (struct operand){OPERAND_VALUE, (int8_t)reg, REGISTER_NONE};
    gate->right = constant(-added);
    gate->constant = true;
    return reg >= 0 && (added < -1 || added > INT8_MAX) &&
           followed_by(unit, instruction, instruction->flow.next, compares_result);
}

static bool describe_pointers(struct compare_gate *gate)
{
    gate->kind = COMPARISON_MEMORY;
    gate->size = COMPARISON_BYTES;
    gate->left = pointed_to(REGISTER_RDI);
    gate->right = pointed_to(REGISTER_RSI);
    return true;
}

static bool describe_comparison(struct compare_gate *gate, struct unit *unit,
                                const struct instruction *instruction)
{
    const struct flow *flow = &instruction->flow;
    gate->kind = COMPARISON_INTEGER;
    gate->size = instruction->info.operand_width / 8;
    switch (instruction->info.mnemonic) {
    case ZYDIS_MNEMONIC_CMP:
        if (instruction->operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
            followed_by(unit, instruction, flow->next, jumps_by_table))
            gate->kind = COMPARISON_SWITCH;
        return describe_pair(gate, instruction);
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_XOR:
        return describe_pair(gate, instruction) &&
               followed_by(unit, instruction, flow->next, reads_flags);
    case ZYDIS_MNEMONIC_LEA:
    case ZYDIS_MNEMONIC_ADD:
        return describe_range(gate, unit, instruction);
    case ZYDIS_MNEMONIC_PXOR:
    case ZYDIS_MNEMONIC_VPXOR:
        if (!followed_by(unit, instruction, flow->next, reads_flags))
            return false;
        __attribute__((fallthrough));
    case ZYDIS_MNEMONIC_PCMPEQB:
    case ZYDIS_MNEMONIC_VPCMPEQB:
        gate->kind = COMPARISON_MEMORY;
        gate->size = VECTOR_SIZE;
        return describe_pair(gate, instruction);
    case ZYDIS_MNEMONIC_JMP: /* a tail call into a library */
        return flow->kind == FLOW_JUMP &&
               followed_by(unit, instruction, flow->target, jumps_by_slot) &&
               describe_pointers(gate);
    case ZYDIS_MNEMONIC_CALL:
    case ZYDIS_MNEMONIC_CMPSB:
        return describe_pointers(gate);
    default:
        return false;
    }
}

void compare_emit(struct unit *unit, const struct instruction *instruction)
{
    struct translator *translator = unit->translator;
    struct lane *lane = unit->lane;
    uint32_t site = translator->comparison_sites;
    location place;
    struct compare_gate gate = {0};
    if (site == COMPARISON_SITE_LIMIT ||
        !mapping_locate(&unit->region->mapping, instruction->address, &place) ||
        !describe_comparison(&gate, unit, instruction))
        return;
    gate.gate = (struct gate){GATE_COMPARE, site, place};
    translator_reports(translator)->passes_left[translator->comparison_sites++] = COMPARISON_PASSES;

    /* A site that has used up its passes costs no more than this test. */
    emit_gate_if(lane, SOFT_REPORTS_ADDRESS(passes_left) + site, &gate.gate, sizeof gate);
}
