#include "soft/shadow_code.h"

#include "forkserver/heap/fast/shadow.h"
#include "soft/emit.h"
#include "soft/liveness.h"

#define WORD 8

struct operand shadow_code_address(const ZydisDecodedOperand *operand)
{
    return (struct operand){OPERAND_VALUE, (int8_t)emit_register_number(operand->mem.base),
                            (int8_t)emit_register_number(operand->mem.index), operand->mem.scale,
                            operand->mem.disp.value};
}

static struct check_gate placed(struct check_gate gate, const struct instruction *instruction)
{
    gate.gate.kind = GATE_CHECK;
    gate.gate.from = instruction->address;
    return gate;
}

void shadow_code_gate(struct unit *unit, const struct instruction *instruction,
                      struct check_gate gate)
{
    gate = placed(gate, instruction);
    emit_store_slot(unit->lane, SLOT_SPILL, REGISTER_RCX);
    emit_gate_spilled(unit->lane, &gate.gate, sizeof gate);
}

/* lea address, %reg32 */
static void emit_low_half(struct lane *lane, int reg, struct operand address)
{
    bool indexed = address.index >= 0,
         is_short = address.displacement == (int8_t)address.displacement;
    int index = indexed ? address.index : GPR_RSP,
        scale = indexed ? __builtin_ctz(address.scale) : 0;
    emit(lane, 0x40 | (reg >> 3) << 2 | (index >> 3) << 1 | address.base >> 3, 0x8d,
         (is_short ? 0x44 : 0x84) | (reg & 7) << 3,
         scale << 6 | (index & 7) << 3 | (address.base & 7));
    uint64_t displacement = (uint64_t)address.displacement;
    emit_bytes(lane, &displacement, is_short ? 1 : sizeof(uint32_t));
}

/* An instruction on `size` bytes of shadow, at `offset` from where `reg` points. `opcode` is that
 * for more than one byte, and `other` the register or opcode extension that goes with it. */
static void emit_on_shadow(struct lane *lane, uint8_t opcode, int other, size_t size, int reg,
                           size_t offset)
{
    if (size == 2)
        emit(lane, 0x66);
    emit(lane, 0x40 | (size == WORD) << 3 | reg >> 3, size == 1 ? opcode & 0xfc : opcode,
         0x84 | other << 3, 0x20 | (reg & 7));
    emit_u32(lane, SHADOW_ADDRESS + offset);
}

/* A register that may be changed until give_back(). */
struct scratch {
    int reg;
    bool is_spilled;
};

static struct scratch borrow(struct unit *unit, const struct instruction *instruction)
{
    int dead =
        liveness_dead_register(&unit->translator->regions, unit->region, instruction->address);
    if (dead >= 0)
        return (struct scratch){dead};
    emit_store_slot(unit->lane, SLOT_SPILL, REGISTER_R11);
    return (struct scratch){REGISTER_R11, true};
}

static void give_back(struct unit *unit, struct scratch scratch)
{
    if (scratch.is_spilled)
        emit_load_slot(unit->lane, scratch.reg, SLOT_SPILL);
}

/* Tests the first and the last word of a longer access: red zones are no shorter than the rest. */
static void emit_test_changing_flags(struct unit *unit, const struct instruction *instruction,
                                     const struct check_gate *gate, size_t piece, uint64_t stub)
{
    struct lane *lane = unit->lane;
    struct scratch scratch = borrow(unit, instruction);
    emit_low_half(lane, scratch.reg, gate->operand);
    emit_on_shadow(lane, 0x83, 7, piece, scratch.reg, 0); /* cmp $0 */
    emit(lane, 0);
    if (gate->size > piece) {
        emit(lane, 0x70 | CONDITION_NOT_EQUAL, 0);
        size_t skip = lane->used;
        emit_on_shadow(lane, 0x83, 7, piece, scratch.reg, gate->size - piece);
        emit(lane, 0);
        lane->memory[skip - 1] = (uint8_t)(lane->used - skip);
    }
    give_back(unit, scratch);
    emit_jump(lane, CONDITION_NOT_EQUAL, stub);
}

static void emit_test_keeping_flags(struct lane *lane, const struct check_gate *gate, size_t piece,
                                    size_t offset, uint64_t stub)
{
    emit_low_half(lane, REGISTER_RCX, gate->operand);
    if (piece < sizeof(uint32_t)) {
        emit(lane, 0x0f, piece == 1 ? 0xb6 : 0xb7, 0x89); /* movzx shadow(%rcx), %ecx */
        emit_u32(lane, SHADOW_ADDRESS + offset);
    } else {
        emit_on_shadow(lane, 0x8b, REGISTER_RCX, piece, REGISTER_RCX, offset);
    }
    emit(lane, 0xe3, JUMP_SIZE); /* jrcxz */
    emit_jump(lane, ALWAYS, stub);
    emit_load_slot(lane, REGISTER_RCX, SLOT_SPILL);
}

void shadow_code_test(struct unit *unit, const struct instruction *instruction,
                      struct check_gate gate)
{
    struct lane *lane = unit->lane, *cold = &unit->region->zone->cold;
    size_t piece = (size_t)1 << (63 - __builtin_clzl(MIN(gate.size, WORD)));
    uint64_t stub = lane_here(cold);
    if (liveness_flags_dead(&unit->translator->regions, unit->region, instruction->address,
                            FLAGS_OF_CMP)) {
        emit_test_changing_flags(unit, instruction, &gate, piece, stub);
        emit_store_slot(cold, SLOT_SPILL, REGISTER_RCX);
    } else {
        emit_store_slot(lane, SLOT_SPILL, REGISTER_RCX);
        emit_test_keeping_flags(lane, &gate, piece, 0, stub);
        if (gate.size > piece)
            emit_test_keeping_flags(lane, &gate, piece, gate.size - piece, stub);
    }
    gate = placed(gate, instruction);
    gate.gate.to = lane_here(lane);
    emit_gate_spilled(cold, &gate.gate, sizeof gate);
}

void shadow_code_mark(struct unit *unit, const struct instruction *instruction, int base,
                      int64_t offset, uint8_t poison)
{
    struct scratch scratch = borrow(unit, instruction);
    emit_low_half(unit->lane, scratch.reg,
                  (struct operand){OPERAND_VALUE, (int8_t)base, REGISTER_NONE, 0, offset});
    emit_on_shadow(unit->lane, 0xc7, 0, WORD, scratch.reg, 0); /* movq, which extends the sign */
    emit_u32(unit->lane, (uint64_t)(int8_t)poison);
    give_back(unit, scratch);
}
