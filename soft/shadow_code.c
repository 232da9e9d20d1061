#include "soft/shadow_code.h"

#include "forkserver/heap/fast/shadow.h"
#include "soft/emit.h"
#include "soft/liveness.h"

#define WORD              8
#define PIECE_LIMIT       4 /* of one access */
#define DISPLACEMENT_BIAS (2 * GIB)

struct operand shadow_code_address(const ZydisDecodedOperand *operand)
{
    return (struct operand){OPERAND_VALUE, (int8_t)emit_register_number(operand->mem.base),
                            (int8_t)emit_register_number(operand->mem.index), operand->mem.scale,
                            operand->mem.disp.value};
}

void shadow_code_gate(struct unit *unit, const struct instruction *instruction,
                      struct check_gate gate)
{
    gate.gate.kind = GATE_CHECK;
    gate.gate.from = instruction->address;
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

/* A part of an access that one instruction can test. */
struct piece {
    uint64_t start; /* its displacement, plus DISPLACEMENT_BIAS */
    size_t size;
    bool writes;
};

struct pieces {
    struct piece items[GROUP_LIMIT * PIECE_LIMIT];
    size_t count;
};

/* No red zone fits between pieces that lie close. A frame's slot does, so writes are tested whole.
 */
static void choose_pieces(struct pieces *pieces, const struct access_group *group)
{
    struct piece *items = pieces->items;
    size_t count = 0;
    for (const struct check_gate *gate = group->gates; gate < group->gates + group->count; gate++) {
        size_t size = (size_t)1 << (63 - __builtin_clzl(MIN(gate->size, WORD)));
        uint64_t start = (uint64_t)gate->operand.displacement + DISPLACEMENT_BIAS;
        for (size_t i = 0; i < PIECE_LIMIT - 1 && (i + 1) * size < gate->size; i++)
            items[count++] = (struct piece){start + i * size, size, gate->writes};
        items[count++] = (struct piece){start + gate->size - size, size, gate->writes};
    }
    array_sort(items, count, sizeof *items);
    pieces->count = 1;
    for (size_t i = 1; i < count; i++) {
        uint64_t reached = items[pieces->count - 1].start + items[pieces->count - 1].size;
        bool is_between = !items[i].writes && i + 1 < count &&
                          items[i + 1].start < reached + LEAST_RED_ZONE &&
                          items[i + 1].start + items[i + 1].size >= items[i].start + items[i].size;
        if (!is_between && items[i].start + items[i].size > reached)
            items[pieces->count++] = items[i];
    }
}

static struct operand address_of(const struct piece *piece, struct operand any)
{
    any.displacement = (int64_t)(piece->start - DISPLACEMENT_BIAS);
    return any;
}

/* A jump on poison leads to the next such jump, and the last to `stub`. */
static void emit_test_changing_flags(struct unit *unit, const struct instruction *instruction,
                                     struct operand any, const struct pieces *pieces, uint64_t stub)
{
    struct lane *lane = unit->lane;
    struct scratch scratch = borrow(unit, instruction);
    emit_low_half(lane, scratch.reg, address_of(pieces->items, any));
    for (const struct piece *piece = pieces->items; piece < pieces->items + pieces->count;
         piece++) {
        if (piece > pieces->items)
            emit(lane, 0x70 | CONDITION_NOT_EQUAL, 0);
        size_t skip = lane->used;
        emit_on_shadow(lane, 0x83, 7, piece->size, scratch.reg,
                       piece->start - pieces->items->start);
        emit(lane, 0); /* cmp $0 */
        if (piece > pieces->items)
            lane->memory[skip - 1] = (uint8_t)(lane->used - skip);
    }
    give_back(unit, scratch);
    emit_jump(lane, CONDITION_NOT_EQUAL, stub);
}

/* With rcx spilled. */
static void emit_test_keeping_flags(struct lane *lane, struct operand any,
                                    const struct piece *piece, uint64_t stub)
{
    emit_low_half(lane, REGISTER_RCX, address_of(piece, any));
    if (piece->size < sizeof(uint32_t)) {
        emit(lane, 0x0f, piece->size == 1 ? 0xb6 : 0xb7, 0x89); /* movzx shadow(%rcx), %ecx */
        emit_u32(lane, SHADOW_ADDRESS);
    } else {
        emit_on_shadow(lane, 0x8b, REGISTER_RCX, piece->size, REGISTER_RCX, 0);
    }
    emit(lane, 0xe3, JUMP_SIZE); /* jrcxz */
    emit_jump(lane, ALWAYS, stub);
    emit_load_slot(lane, REGISTER_RCX, SLOT_SPILL);
}

void shadow_code_test(struct unit *unit, const struct instruction *instruction,
                      const struct access_group *group)
{
    struct lane *lane = unit->lane, *cold = &unit->region->zone->cold;
    struct operand any = group->gates->operand;
    struct pieces pieces;
    choose_pieces(&pieces, group);
    uint64_t stub = lane_here(cold);
    if (liveness_flags_unused(&unit->translator->regions, unit->region, instruction->address)) {
        emit_test_changing_flags(unit, instruction, any, &pieces, stub);
        emit_store_slot(cold, SLOT_SPILL, REGISTER_RCX);
    } else {
        emit_store_slot(lane, SLOT_SPILL, REGISTER_RCX);
        for (size_t i = 0; i < pieces.count; i++)
            emit_test_keeping_flags(lane, any, &pieces.items[i], stub);
    }
    for (size_t i = 0; i < group->count; i++) {
        struct check_gate gate = group->gates[i];
        gate.gate.kind = GATE_CHECK;
        if (i)
            emit_store_slot(cold, SLOT_SPILL, REGISTER_RCX);
        emit_gate_spilled(cold, &gate.gate, sizeof gate);
    }
    emit_jump(cold, ALWAYS, lane_here(lane));
}

void shadow_code_mark(struct unit *unit, const struct instruction *instruction, int base,
                      int64_t offset, uint8_t poison)
{
    struct scratch scratch = borrow(unit, instruction);
    emit_low_half(unit->lane, scratch.reg,
                  (struct operand){OPERAND_VALUE, (int8_t)base, REGISTER_NONE, 0, offset});
    emit_on_shadow(unit->lane, 0xc7, 0, WORD, scratch.reg, 0); /* movq, which extends the sign */
    emit_u32(unit->lane, poison ? poison_word(poison) : 0);
    give_back(unit, scratch);
}
