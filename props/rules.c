#include "props/rules.h"

#include <string.h>

#include "props/symbols.h"

#define CANARY_OFFSET 0x28

/* The paper also lists memcpy, memmove and memset, but LLVM turns those into intrinsics, which its
 * pass skips; and compilers call them for copies that the source does not spell out. */
static bool is_listed_function(const char *name)
{
    static const char *const names[] = {
        "malloc",  "calloc",  "realloc", "free",    "memchr",  "memcmp", "bcmp",     "strcat",
        "strchr",  "strcmp",  "strcoll", "strcpy",  "strcspn", "strlen", "strerror", "strspn",
        "strncat", "strncmp", "strncpy", "strpbrk", "strrchr", "strstr", "strtok",   "strxfrm"};
    size_t length = strlen(name);
    if (length > strlen("___chk") && !strncmp(name, "__", 2) &&
        !strcmp(name + length - 4, "_chk")) {
        name += strlen("__");
        length -= strlen("___chk");
    }
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i][0] == name[0] && !strncmp(names[i], name, length) && !names[i][length])
            return true;
    return false;
}

static bool is_in(uint32_t gprs, int gpr)
{
    return gpr >= 0 && gprs >> gpr & 1;
}

static bool is_canary(const struct rules *rules, const ZydisDecodedOperand *operand)
{
    return is_in(rules->canary_gprs, instruction_operand_gpr(operand)) ||
           (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
            operand->mem.segment == ZYDIS_REGISTER_FS && !operand->mem.base &&
            operand->mem.disp.value == CANARY_OFFSET);
}

/* A spill or a scalar local, which the compiler's IR would hold in a register. */
static bool is_stack_slot(const struct rules *rules, const ZydisDecodedOperand *operand)
{
    return !operand->mem.index &&
           (operand->mem.base == ZYDIS_REGISTER_RSP ||
            (operand->mem.base == ZYDIS_REGISTER_RBP && rules->survey->frame_pointer));
}

/* A floating-point or vector constant, which the IR would hold as an immediate. */
static bool is_pooled_constant(const struct rules *rules, const struct instruction *instruction,
                               const ZydisDecodedOperand *operand)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index ||
        instruction_gpr(operand->mem.base) >= 0)
        return false;
    const struct module *module = rules->code->module;
    const struct segment *segment =
        module_segment(module, instruction_named_address(instruction, operand, module));
    if (!segment || segment->writable)
        return false;
    for (size_t i = 0; i < instruction->info.operand_count; i++) {
        const ZydisDecodedOperand *other = &instruction->operands[i];
        if (other->type == ZYDIS_OPERAND_TYPE_REGISTER && other->reg.value >= ZYDIS_REGISTER_ST0 &&
            other->reg.value <= ZYDIS_REGISTER_ZMM31)
            return true;
    }
    return false;
}

static bool is_global(const struct rules *rules, uint64_t address)
{
    if (!address || !functions_is_data(rules->code->functions, address))
        return false;
    array_each (found, &rules->survey->switches)
        if (found->table == address)
            return false;
    return true;
}

/* What one operand does. */
struct use {
    bool reads, writes;
    bool global;       /* it names one */
    bool gives_global; /* its value is the address of one */
};

static struct use use_of(const struct rules *rules, const struct instruction *instruction,
                         const ZydisDecodedOperand *operand)
{
    const struct module *module = rules->code->module;
    ZydisMnemonic mnemonic = instruction->info.mnemonic;
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return (struct use){.gives_global =
                                is_in(rules->global_gprs, instruction_operand_gpr(operand))};
    uint64_t address = instruction_named_address(instruction, operand, module);
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || mnemonic == ZYDIS_MNEMONIC_LEA) {
        bool global = (mnemonic == ZYDIS_MNEMONIC_MOV || mnemonic == ZYDIS_MNEMONIC_PUSH ||
                       mnemonic == ZYDIS_MNEMONIC_LEA) &&
                      is_global(rules, address);
        return (struct use){.global = global, .gives_global = global};
    }
    if (is_canary(rules, operand) || is_stack_slot(rules, operand) ||
        is_pooled_constant(rules, instruction, operand))
        return (struct use){0};
    struct got_slot slot;
    if (operand->mem.base == ZYDIS_REGISTER_RIP && symbols_got_slot(module, address, &slot))
        return (struct use){.global = !slot.function, .gives_global = !slot.function};
    return (struct use){
        .reads = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ,
        .writes = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE,
        .global = operand->mem.segment == ZYDIS_REGISTER_FS || is_global(rules, address),
    };
}

static bool is_call(struct rules *rules, const struct instruction *instruction)
{
    switch (instruction->flow.kind) {
    case FLOW_CALL:
    case FLOW_INDIRECT_CALL:
        return true;
    case FLOW_JUMP:
        return code_is_tail_call(rules->code, rules->survey->function, &instruction->flow);
    case FLOW_INDIRECT_JUMP:
        return !survey_find_switch(rules->survey, instruction->address);
    default:
        return false;
    }
}

static enum rules_flags comparison_of(const struct rules *rules,
                                      const struct instruction *instruction)
{
    const ZydisDecodedOperand *first = &instruction->operands[0];
    const ZydisDecodedOperand *second = &instruction->operands[1];
    switch (instruction->info.mnemonic) {
    case ZYDIS_MNEMONIC_INC:
    case ZYDIS_MNEMONIC_DEC:
        return RULES_CONSTANT;
    case ZYDIS_MNEMONIC_TEST:
        if (first->type == ZYDIS_OPERAND_TYPE_REGISTER && second->type == first->type &&
            first->reg.value == second->reg.value)
            return RULES_CONSTANT;
        __attribute__((fallthrough));
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_AND:
        return second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? RULES_CONSTANT : RULES_OTHER;
    case ZYDIS_MNEMONIC_CMP:
    case ZYDIS_MNEMONIC_SUB:
        if (second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            return RULES_CONSTANT;
        __attribute__((fallthrough));
    case ZYDIS_MNEMONIC_XOR:
        return is_canary(rules, first) || is_canary(rules, second) ? RULES_CANARY : RULES_OTHER;
    case ZYDIS_MNEMONIC_COMISS:
    case ZYDIS_MNEMONIC_COMISD:
    case ZYDIS_MNEMONIC_UCOMISS:
    case ZYDIS_MNEMONIC_UCOMISD:
    case ZYDIS_MNEMONIC_VCOMISS:
    case ZYDIS_MNEMONIC_VCOMISD:
    case ZYDIS_MNEMONIC_VUCOMISS:
    case ZYDIS_MNEMONIC_VUCOMISD:
        return is_pooled_constant(rules, instruction, second) ? RULES_CONSTANT : RULES_OTHER;
    default:
        return RULES_OTHER;
    }
}

/* Add the operands' share to `counted`. True if the source operand is the address of a global. */
static bool count_operands(const struct rules *rules, const struct instruction *instruction,
                           struct block_properties *counted)
{
    bool stores = false, involves_global = false, gives_global = false;
    for (size_t i = 0; i < instruction->info.operand_count; i++) {
        const ZydisDecodedOperand *operand = &instruction->operands[i];
        struct use use = use_of(rules, instruction, operand);
        counted->mem += use.reads + use.writes;
        counted->global += use.global;
        stores |= operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                  operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
                  (use.writes || operand->visibility == ZYDIS_OPERAND_VISIBILITY_EXPLICIT);
        gives_global |= use.gives_global && i == 1;
        involves_global |= use.global || use.gives_global;
        if (use.writes)
            involves_global |= is_in(rules->global_gprs, instruction_gpr(operand->mem.base)) ||
                               is_in(rules->global_gprs, instruction_gpr(operand->mem.index));
    }
    counted->global_assign = stores && involves_global;
    return gives_global;
}

struct block_properties rules_step(struct rules *rules, const struct instruction *instruction)
{
    const ZydisDecodedInstruction *info = &instruction->info;
    struct block_properties counted = {0};
    bool gives_global = false;
    if (info->mnemonic != ZYDIS_MNEMONIC_NOP && info->meta.category != ZYDIS_CATEGORY_PREFETCH &&
        !(survey_marks(rules->survey, instruction->address) & SURVEY_TABLE_PART))
        gives_global = count_operands(rules, instruction, &counted);
    if (info->mnemonic == ZYDIS_MNEMONIC_PUSH || info->mnemonic == ZYDIS_MNEMONIC_POP ||
        info->mnemonic == ZYDIS_MNEMONIC_LEAVE)
        counted.mem = 0;
    if (is_call(rules, instruction)) {
        const char *name = code_callee(rules->code, &instruction->flow).name;
        counted.mem = 2;
        counted.func = name && is_listed_function(name);
        counted.global = name ? 0 : counted.global;
    }

    if (instruction_changes_flags(instruction))
        rules->flags = comparison_of(rules, instruction);
    uint32_t changed = instruction_changed_gprs(instruction);
    bool copies = info->mnemonic == ZYDIS_MNEMONIC_MOV || info->mnemonic == ZYDIS_MNEMONIC_LEA;
    bool gives_canary = copies && is_canary(rules, &instruction->operands[1]);
    rules->global_gprs = (rules->global_gprs & ~changed) | (copies && gives_global ? changed : 0);
    rules->canary_gprs = (rules->canary_gprs & ~changed) | (gives_canary ? changed : 0);
    return counted;
}

enum side rules_scoring_side(const struct rules *rules, const struct instruction *branch)
{
    if (rules->flags != RULES_CONSTANT ||
        survey_marks(rules->survey, branch->address) & SURVEY_TABLE_PART)
        return SIDE_NONE;
    switch (branch->info.mnemonic) {
    case ZYDIS_MNEMONIC_JZ:
    case ZYDIS_MNEMONIC_JNBE:
    case ZYDIS_MNEMONIC_JB:
    case ZYDIS_MNEMONIC_JNLE:
    case ZYDIS_MNEMONIC_JL:
    case ZYDIS_MNEMONIC_JS:
        return SIDE_TAKEN;
    case ZYDIS_MNEMONIC_JNZ:
    case ZYDIS_MNEMONIC_JBE:
    case ZYDIS_MNEMONIC_JNB:
    case ZYDIS_MNEMONIC_JLE:
    case ZYDIS_MNEMONIC_JNL:
    case ZYDIS_MNEMONIC_JNS:
        return SIDE_NEXT;
    default:
        return SIDE_NONE;
    }
}

enum side rules_smashed_side(const struct rules *rules, const struct instruction *branch)
{
    if (rules->flags != RULES_CANARY)
        return SIDE_NONE;
    return branch->info.mnemonic == ZYDIS_MNEMONIC_JZ ? SIDE_NEXT : SIDE_TAKEN;
}
