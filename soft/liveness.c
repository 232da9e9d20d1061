#include "soft/liveness.h"

#define LOOK_AHEAD          32
#define FAR_LOOK_AHEAD      256
#define REGISTER_LOOK_AHEAD 10

/* Shifts by zero and string instructions repeated zero times leave the flags as they were. */
static bool may_keep_flags(const struct instruction *instruction)
{
    const ZydisDecodedInstruction *info = &instruction->info;
    if (info->meta.category == ZYDIS_CATEGORY_STRINGOP)
        return true;
    if (info->meta.category != ZYDIS_CATEGORY_SHIFT && info->meta.category != ZYDIS_CATEGORY_ROTATE)
        return false;
    const ZydisDecodedOperand *count = &instruction->operands[info->operand_count_visible - 1];
    return count->type != ZYDIS_OPERAND_TYPE_IMMEDIATE || !(count->imm.value.u & 31);
}

static bool are_flags_dead(struct regions *regions, struct region *region, uint64_t address,
                           uint32_t flags, bool by_convention)
{
    struct instruction instruction;
    for (int i = 0;
         i < (by_convention ? FAR_LOOK_AHEAD : LOOK_AHEAD) && region->kind != REGION_WRITTEN &&
         regions_decode(regions, region, address, &instruction);
         i++) {
        const struct flow *flow = &instruction.flow;
        const ZydisAccessedFlags *access = instruction.info.cpu_flags;
        if (flow->kind == FLOW_JUMP || flow->kind == FLOW_CALL) {
            address = flow->target;
            continue;
        }
        if (by_convention && (flow->kind == FLOW_RETURN || flow->kind == FLOW_INDIRECT_CALL))
            return true;
        /* The dynamic linker may run at a PLT jump, so no flags are passed through one. */
        if (flow->kind != FLOW_NEXT)
            return flow_is_plt_jump(flow, region->mapping.module, region->mapping.bias);
        if (access->tested & flags)
            return false;
        /* Processors may keep a flag that is "undefined", but all of them clear AF. */
        if (!may_keep_flags(&instruction))
            flags &= ~(access->modified | access->set_0 | access->set_1 |
                       (access->set_0 ? access->undefined & ZYDIS_CPUFLAG_AF : 0));
        if (!flags)
            return true;
        address = flow->next;
    }
    return false;
}

bool liveness_flags_dead(struct regions *regions, struct region *region, uint64_t address,
                         uint32_t flags)
{
    return are_flags_dead(regions, region, address, flags, false);
}

bool liveness_flags_unused(struct regions *regions, struct region *region, uint64_t address)
{
    return are_flags_dead(regions, region, address, FLAGS_OF_CMP, true);
}

static uint32_t bit_of(ZydisRegister part)
{
    int gpr = instruction_gpr(part);
    return gpr < 0 ? 0 : 1U << gpr;
}

/* Whether the operand gets a whole new value, whatever it held. */
static bool is_replaced(const struct instruction *instruction, const ZydisDecodedOperand *operand)
{
    ZydisMnemonic mnemonic = instruction->info.mnemonic;
    return operand == instruction->operands && operand->size >= 32 &&
           (mnemonic == ZYDIS_MNEMONIC_MOV || mnemonic == ZYDIS_MNEMONIC_MOVZX ||
            mnemonic == ZYDIS_MNEMONIC_MOVSX || mnemonic == ZYDIS_MNEMONIC_MOVSXD ||
            mnemonic == ZYDIS_MNEMONIC_LEA || mnemonic == ZYDIS_MNEMONIC_POP);
}

/* Some of the registers, other than those `needed`, that are replaced within `budget` instructions.
 */
static uint32_t dead_registers(struct regions *regions, struct region *region, uint64_t address,
                               uint32_t needed, int budget)
{
    struct instruction instruction;
    uint32_t dead = 0;
    while (budget-- > 0 && regions_decode(regions, region, address, &instruction)) {
        const struct flow *flow = &instruction.flow;
        uint32_t replaced = 0;
        for (size_t i = 0; i < instruction.info.operand_count; i++) {
            const ZydisDecodedOperand *operand = &instruction.operands[i];
            if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
                needed |= bit_of(operand->mem.base) | bit_of(operand->mem.index);
            else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
                *(is_replaced(&instruction, operand) ? &replaced : &needed) |=
                    bit_of(operand->reg.value);
        }
        dead |= replaced & ~needed;
        if (flow->kind == FLOW_CONDITIONAL && !dead)
            return dead_registers(regions, region, flow->next, needed, budget * 2 / 3) &
                   dead_registers(regions, region, flow->target, needed, budget * 2 / 3);
        if (flow->kind != FLOW_NEXT && flow->kind != FLOW_JUMP && flow->kind != FLOW_CALL)
            break;
        address = flow->target ?: flow->next;
    }
    return dead;
}

int liveness_dead_register(struct regions *regions, struct region *region, uint64_t address)
{
    int budget = region->kind == REGION_WRITTEN ? 0 : REGISTER_LOOK_AHEAD;
    return __builtin_ffs((int)dead_registers(regions, region, address, 1U << GPR_RSP, budget)) - 1;
}
