#include "props/frame_shape.h"

#include "props/instruction.h"
#include "util/table.h"

struct point {
    uint64_t address;
    struct frame_shape shape;
};

/* Returns false if the instruction moves the stack pointer by an amount that it does not state. */
static bool step(struct frame_shape *shape, const struct instruction *instruction)
{
    const ZydisDecodedOperand *operands = instruction->operands;
    ZydisMnemonic mnemonic = instruction->info.mnemonic;
    int target = instruction_operand_gpr(operands);
    if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_POP) {
        shape->size += mnemonic == ZYDIS_MNEMONIC_PUSH ? 8 : -8;
        if (target == GPR_RBP && !shape->saved_rbp)
            shape->saved_rbp = shape->size;
        if (shape->saved_rbp > shape->size)
            shape->saved_rbp = 0;
        return true;
    }
    if (target == GPR_RSP && operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
        (mnemonic == ZYDIS_MNEMONIC_SUB || mnemonic == ZYDIS_MNEMONIC_ADD)) {
        int64_t amount = operands[1].imm.value.s;
        shape->size += mnemonic == ZYDIS_MNEMONIC_SUB ? amount : -amount;
        return true;
    }
    return instruction->flow.kind != FLOW_NEXT ||
           !(instruction_changed_gprs(instruction) & 1U << GPR_RSP);
}

bool frame_shape_at(const struct module *module, struct extent function, uint64_t address,
                    struct frame_shape *shape)
{
    ARRAY(struct point) waiting = {0};
    struct table seen = {0};
    bool known = false;
    array_push(&waiting, (struct point){function.start});
    while (waiting.count) {
        struct point point = waiting.items[--waiting.count];
        struct instruction instruction;
        if (!extent_holds(function, point.address) || table_find(&seen, point.address) ||
            !instruction_decode(&instruction, module_bytes(module, point.address), point.address))
            continue;
        table_slot(&seen, point.address);
        const struct flow *flow = &instruction.flow;
        if (point.address <= address && address < flow->next) {
            *shape = point.shape;
            known = true;
            break;
        }
        /* Code that no branch leads to is a case of a switch. */
        if (flow->kind == FLOW_INDIRECT_JUMP && (!known || point.shape.size > shape->size)) {
            *shape = point.shape;
            known = true;
        }
        if (!step(&point.shape, &instruction))
            continue;
        if (flow->target && flow->kind != FLOW_CALL)
            array_push(&waiting, (struct point){flow->target, point.shape});
        if (flow_goes_on(flow))
            array_push(&waiting, (struct point){flow->next, point.shape});
    }
    array_free(&waiting);
    table_free(&seen);
    return known;
}
