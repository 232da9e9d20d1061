#include "soft/access_checks.h"

#include "forkserver/heap/fast/shadow.h"
#include "soft/checked_code.h"
#include "soft/frame_poison.h"
#include "soft/shadow_code.h"

#define LOOP_LIMIT  12 /* instructions */
#define VECTOR_SIZE 16
#define GROUP_SPAN  4096 /* bytes to either side */

/* Whether it touches all of its memory operand. */
static bool accesses_memory(const struct instruction *instruction)
{
    const ZydisDecodedInstruction *info = &instruction->info;
    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
    case ZYDIS_MNEMONIC_CLFLUSH:
    case ZYDIS_MNEMONIC_CLFLUSHOPT:
    case ZYDIS_MNEMONIC_CLWB:
    case ZYDIS_MNEMONIC_MASKMOVQ:
    case ZYDIS_MNEMONIC_MASKMOVDQU:
    case ZYDIS_MNEMONIC_VMASKMOVDQU:
    case ZYDIS_MNEMONIC_VMASKMOVPS:
    case ZYDIS_MNEMONIC_VMASKMOVPD:
    case ZYDIS_MNEMONIC_VPMASKMOVD:
    case ZYDIS_MNEMONIC_VPMASKMOVQ:
    case ZYDIS_MNEMONIC_XLAT:
    case ZYDIS_MNEMONIC_LEAVE:
    case ZYDIS_MNEMONIC_ENTER:
        return false;
    default:
        return info->meta.category != ZYDIS_CATEGORY_PREFETCH && info->address_width == 64 &&
               info->avx.mask.reg <= ZYDIS_REGISTER_K0 &&
               !(info->attributes & (ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE) &&
                 info->meta.category == ZYDIS_CATEGORY_STRINGOP);
    }
}

/* What lies at a constant offset from the code or the frame is where the compiler has put it. */
static bool needs_check(const struct unit *unit, const struct instruction *instruction,
                        const ZydisDecodedOperand *operand)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.type != ZYDIS_MEMOP_TYPE_MEM ||
        operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS ||
        operand->size < 8 || !accesses_memory(instruction))
        return false;
    const struct checked_code *code = unit->region->checked;
    if (code->reads_ahead && operand->size >= VECTOR_SIZE * 8 &&
        !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
        return false;
    struct operand address = shadow_code_address(operand);
    if (address.base < 0 || address.index >= 0)
        return address.base >= 0;
    return address.base == GPR_RBP
               ? eh_frame_at(code->tables, instruction->address - unit->region->mapping.bias) !=
                     STACK_FRAME_RBP
               : address.base != GPR_RSP;
}

static bool steps(const struct instruction *instruction, struct operand address)
{
    ZydisMnemonic mnemonic = instruction->info.mnemonic;
    int reg = instruction_operand_gpr(instruction->operands);
    return reg >= 0 && (reg == address.base || reg == address.index) &&
           (mnemonic == ZYDIS_MNEMONIC_INC ||
            (mnemonic == ZYDIS_MNEMONIC_ADD &&
             instruction->operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE));
}

/* Whether the next few instructions move `address` on by a constant. They may go round a loop. */
static bool is_stepped(struct unit *unit, const struct instruction *instruction,
                       struct operand address)
{
    struct instruction next;
    uint64_t at = instruction->flow.next;
    for (int i = 0;
         i < LOOP_LIMIT && regions_decode(&unit->translator->regions, unit->region, at, &next);
         i++) {
        const struct flow *flow = &next.flow;
        if (steps(&next, address))
            return true;
        if (flow->kind != FLOW_NEXT && flow->kind != FLOW_CONDITIONAL)
            break;
        at = flow->target && flow->target <= instruction->address ? flow->target : flow->next;
    }
    return false;
}

static struct check_gate describe(struct unit *unit, const struct instruction *instruction,
                                  const ZydisDecodedOperand *operand)
{
    struct check_gate gate = {
        .gate = {.index = TASK_ACCESS, .from = instruction->address},
        .operand = shadow_code_address(operand),
        .size = operand->size / 8,
        .writes = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE,
    };
    gate.may_unwind = unit->region->checked->has_unwinder && gate.size == sizeof(uint64_t) &&
                      !is_stepped(unit, instruction, gate.operand);
    return gate;
}

/* Its operand that has the registers of `address`, and a displacement near it; or NULL. */
static const ZydisDecodedOperand *find_neighbour(const struct unit *unit,
                                                 const struct instruction *instruction,
                                                 struct operand address)
{
    for (size_t i = 0; i < instruction->info.operand_count_visible; i++) {
        const ZydisDecodedOperand *operand = &instruction->operands[i];
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
            continue;
        struct operand own = shadow_code_address(operand);
        bool is_near = own.base == address.base && own.index == address.index &&
                       own.scale == address.scale &&
                       llabs(own.displacement - address.displacement) < GROUP_SPAN;
        return is_near && needs_check(unit, instruction, operand) ? operand : NULL;
    }
    return NULL;
}

/* Add the accesses that follow in a straight line, for as long as the registers stay the same. */
static void gather(struct unit *unit, struct instruction next, struct access_group *group)
{
    struct operand address = group->gates->operand;
    uint32_t registers = 1U << address.base | (address.index < 0 ? 0 : 1U << address.index);
    for (int i = 1;
         i < GROUP_REACH && group->count < GROUP_LIMIT && unit->region->kind != REGION_WRITTEN &&
         next.flow.kind == FLOW_NEXT && !(instruction_changed_gprs(&next) & registers) &&
         regions_decode(&unit->translator->regions, unit->region, next.flow.next, &next);
         i++) {
        const ZydisDecodedOperand *operand = find_neighbour(unit, &next, address);
        if (operand && next.flow.kind == FLOW_NEXT && !(unit->tested >> i & 1)) {
            group->gates[group->count++] = describe(unit, &next, operand);
            unit->tested |= (uint64_t)1 << i;
        }
    }
}

static void check_operand(struct unit *unit, const struct instruction *instruction,
                          const ZydisDecodedOperand *operand)
{
    struct access_group group = {{describe(unit, instruction, operand)}, 1};
    if (instruction->info.attributes & ZYDIS_ATTRIB_HAS_REP &&
        instruction->info.meta.category == ZYDIS_CATEGORY_STRINGOP) {
        group.gates->gate.index = TASK_REPEAT;
        shadow_code_gate(unit, instruction, *group.gates);
        return;
    }
    gather(unit, *instruction, &group);
    shadow_code_test(unit, instruction, &group);
}

static bool is_bad_free(const struct instruction *instruction)
{
    return instruction->info.mnemonic == ZYDIS_MNEMONIC_NOP &&
           instruction->info.raw.disp.value == BAD_FREE_MARK;
}

void access_checks_emit(struct unit *unit, const struct instruction *instruction)
{
    const struct checked_code *code = unit->region->checked;
    uint64_t address = instruction->address - unit->region->mapping.bias;
    uint64_t routine = table_get(&code->routines, address);
    if (routine)
        shadow_code_gate(unit, instruction,
                         (struct check_gate){{.index = TASK_ROUTINE}, .size = routine - 1});
    if (code->kind == CODE_ALLOCATOR && is_bad_free(instruction))
        shadow_code_gate(unit, instruction, (struct check_gate){{.index = TASK_BAD_FREE}});
    bool is_covered = checked_code_covers(code, address);
    /* Sources come last, and are read first. */
    for (size_t i = instruction->info.operand_count; is_covered && !(unit->tested & 1) && i--;)
        if (needs_check(unit, instruction, &instruction->operands[i]))
            check_operand(unit, instruction, &instruction->operands[i]);
    unit->tested >>= 1;
    frame_poison_emit(unit, instruction, is_covered);
}
