#include "props/path.h"

static uint64_t mix(uint64_t left, uint64_t right)
{
    return (left ^ left >> 29) * 0x9e3779b97f4a7c15 + right + 1;
}

static struct path_value value_in(const struct path *path, ZydisRegister part)
{
    int gpr = instruction_gpr(part);
    if (gpr < 0)
        return (struct path_value){PATH_CONSTANT, 0};
    struct path_value value = path->gprs[gpr];
    /* What a register held at the start of the path is named after the register. */
    return value.kind || value.number ? value : (struct path_value){.number = mix(1, gpr)};
}

/* A name for the address of a memory operand. */
static uint64_t place_of(const struct path *path, const struct instruction *instruction,
                         const ZydisDecodedOperand *operand)
{
    uint64_t base = operand->mem.base == ZYDIS_REGISTER_RIP
                        ? instruction->flow.next
                        : value_in(path, operand->mem.base).number;
    return mix(value_in(path, operand->mem.index).number * operand->mem.scale,
               base + (uint64_t)operand->mem.disp.value);
}

/* Whether `operand` is a constant address plus an index; if so, it becomes the path's table. */
static bool take_table(struct path *path, const struct instruction *instruction,
                       const ZydisDecodedOperand *operand, const struct module *module)
{
    struct path_value base = value_in(path, operand->mem.base);
    struct path_value index = value_in(path, operand->mem.index);
    if (operand->mem.scale <= 1 && base.kind != PATH_CONSTANT) {
        struct path_value scaled = base; /* unoptimized code scales the index beforehand */
        base = index;
        index = scaled;
    } else if (operand->mem.scale > 1 && operand->mem.scale * 8 != operand->size) {
        return false;
    }
    uint64_t address = base.number + (uint64_t)operand->mem.disp.value;
    if (base.kind != PATH_CONSTANT || index.kind == PATH_CONSTANT ||
        (operand->size != 32 && operand->size != 64) || !(base.number || module->fixed_address) ||
        !module_segment(module, address))
        return false;
    bool bounded = index.kind == PATH_UNKNOWN && index.number == path->bound.name &&
                   path->bound.limit <= JUMP_TABLE_LIMIT;
    path->table = (struct jump_table){
        .address = address,
        .load = instruction->address,
        .check = bounded ? path->bound.check : 0,
        .count = bounded ? (uint32_t)path->bound.limit : 0,
        .width = (uint8_t)(operand->size / 8),
    };
    for (size_t i = 0; i < GPR_COUNT; i++)
        if (path->gprs[i].kind == PATH_ENTRY)
            path->gprs[i].kind = PATH_UNKNOWN;
    return true;
}

static struct path_value read_operand(struct path *path, const struct instruction *instruction,
                                      const ZydisDecodedOperand *operand,
                                      const struct module *module)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        /* A number that is no address may be an index on this path alone. */
        bool is_address = module->fixed_address && module_segment(module, operand->imm.value.u);
        return is_address ? (struct path_value){PATH_CONSTANT, operand->imm.value.u}
                          : (struct path_value){.number = instruction->address};
    }
    if (instruction_operand_gpr(operand) >= 0)
        return value_in(path, operand->reg.value);
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
        return (struct path_value){.number = instruction->address};
    uint64_t place = place_of(path, instruction, operand);
    return (struct path_value){
        take_table(path, instruction, operand, module) ? PATH_ENTRY : PATH_UNKNOWN,
        place == path->stored.place ? path->stored.name : place,
    };
}

static struct path_value add(struct path *path, struct path_value left, struct path_value right,
                             struct path_value otherwise)
{
    if (left.kind + right.kind != PATH_CONSTANT + PATH_ENTRY)
        return otherwise;
    path->table.base = left.kind == PATH_CONSTANT ? left.number : right.number;
    otherwise.kind = PATH_ENTRY;
    return otherwise;
}

static uint64_t immediate_of(const struct instruction *instruction)
{
    const ZydisDecodedOperand *operands = instruction->operands;
    return operands[1].imm.value.u & UINT64_MAX >> (64 - MIN(operands[0].size, 64));
}

/* What the instruction leaves in its first operand. */
static struct path_value result_of(struct path *path, const struct instruction *instruction,
                                   const struct module *module)
{
    const ZydisDecodedOperand *first = &instruction->operands[0];
    const ZydisDecodedOperand *second = &instruction->operands[1];
    struct path_value fresh = {.number = mix(instruction->address, GPR_COUNT)};
    switch (instruction->info.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVZX:
    case ZYDIS_MNEMONIC_MOVSX:
    case ZYDIS_MNEMONIC_MOVSXD:
    case ZYDIS_MNEMONIC_CDQE:
        return read_operand(path, instruction, second, module);
    case ZYDIS_MNEMONIC_SHL: /* scales an index, which keeps its name */
        return (struct path_value){.number = read_operand(path, instruction, first, module).number};
    case ZYDIS_MNEMONIC_LEA:
        if (second->mem.base == ZYDIS_REGISTER_RIP)
            return (struct path_value){PATH_CONSTANT,
                                       instruction_named_address(instruction, second, module)};
        if (!second->mem.base && !second->mem.disp.value)
            return value_in(path, second->mem.index);
        return add(path, value_in(path, second->mem.base), value_in(path, second->mem.index),
                   fresh);
    case ZYDIS_MNEMONIC_ADD:
        if (instruction_operand_gpr(first) < 0)
            return fresh;
        struct path_value addend = read_operand(path, instruction, second, module);
        return add(path, value_in(path, first->reg.value), addend, fresh);
    case ZYDIS_MNEMONIC_AND:
        if (second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            path->bound = (struct path_bound){fresh.number, immediate_of(instruction) + 1};
        return fresh;
    default:
        return fresh;
    }
}

void path_step(struct path *path, const struct instruction *instruction,
               const struct module *module)
{
    const ZydisDecodedOperand *first = &instruction->operands[0];
    ZydisMnemonic mnemonic = instruction->info.mnemonic;
    if ((mnemonic == ZYDIS_MNEMONIC_CMP || mnemonic == ZYDIS_MNEMONIC_SUB) &&
        instruction->operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        path->compared = (struct path_bound){read_operand(path, instruction, first, module).number,
                                             immediate_of(instruction)};
    else if (instruction_changes_flags(instruction))
        path->compared = (struct path_bound){0};

    struct path_value result = result_of(path, instruction, module);
    if (mnemonic == ZYDIS_MNEMONIC_MOV && first->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        path->stored.place = place_of(path, instruction, first);
        path->stored.name = result.number;
    }
    int target = instruction->info.operand_count && instruction->flow.kind == FLOW_NEXT
                     ? instruction_operand_gpr(first)
                     : -1;
    for (uint32_t left = instruction_changed_gprs(instruction); left; left &= left - 1) {
        int gpr = __builtin_ctz(left);
        path->gprs[gpr] =
            gpr == target ? result : (struct path_value){.number = mix(instruction->address, gpr)};
    }
}

void path_branch(struct path *path, const struct instruction *branch, bool taken)
{
    ZydisMnemonic mnemonic = branch->info.mnemonic;
    bool at_most = mnemonic == (taken ? ZYDIS_MNEMONIC_JBE : ZYDIS_MNEMONIC_JNBE);
    bool below = mnemonic == (taken ? ZYDIS_MNEMONIC_JB : ZYDIS_MNEMONIC_JNB);
    if (path->compared.name && (at_most || below))
        path->bound = (struct path_bound){path->compared.name, path->compared.limit + at_most,
                                          branch->address};
}

bool path_table(struct path *path, const struct instruction *jump, const struct module *module,
                struct jump_table *table)
{
    if (read_operand(path, jump, jump->operands, module).kind != PATH_ENTRY)
        return false;
    *table = path->table;
    return true;
}

uint64_t jump_table_entry(const struct jump_table *table, const struct module *module, size_t index)
{
    int64_t entry = 0;
    if (!module_read(module, table->address + index * table->width, &entry, table->width))
        return 0;
    return table->base + (uint64_t)(table->width == 4 ? (int32_t)entry : entry);
}
