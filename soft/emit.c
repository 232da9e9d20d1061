#include "soft/emit.h"

#include <string.h>

#define CACHE_LINE 64
#define REX_W      0x48

void emit_bytes(struct lane *lane, const void *bytes, size_t size)
{
    memcpy(lane->memory + lane->used, bytes, size);
    lane->used += size;
}

void emit_u32(struct lane *lane, uint64_t value)
{
    emit_bytes(lane, &value, sizeof(uint32_t));
}

void emit_relative(struct lane *lane, uint64_t target, size_t tail)
{
    emit_u32(lane, target - (lane_here(lane) + sizeof(uint32_t) + tail));
}

uint64_t emit_cell(struct zone *zone, uint64_t value)
{
    emit_bytes(&zone->data, &value, sizeof value);
    return lane_here(&zone->data) - sizeof value;
}

static void add_mark(struct lane *lane, struct mark mark)
{
    mark.host = lane_here(lane);
    if (lane->marks.count && lane->marks.items[lane->marks.count - 1].host == mark.host)
        lane->marks.count--;
    array_push(&lane->marks, mark);
}

void emit_boundary(struct lane *lane, uint64_t original)
{
    add_mark(lane, (struct mark){.original = original, .boundary = 1, .spilled = REGISTER_NONE});
}

void emit_inside(struct lane *lane, uint64_t original, int spilled, int pushed)
{
    add_mark(lane, (struct mark){.original = original, .spilled = spilled, .pushed = pushed});
}

void emit_align_patch(struct lane *lane, size_t offset)
{
    static const uint8_t nops[][3] = {{0}, {0x90}, {0x66, 0x90}, {0x0f, 0x1f, 0x00}};
    size_t room = CACHE_LINE - (lane_here(lane) + offset) % CACHE_LINE;
    if (room < sizeof(uint32_t))
        emit_bytes(lane, nops[room], room);
}

void emit_jump(struct lane *lane, int condition, uint64_t target)
{
    if (condition == ALWAYS)
        emit(lane, 0xe9);
    else
        emit(lane, 0x0f, 0x80 | condition);
    emit_relative(lane, target, 0);
}

void emit_jump_cell(struct lane *lane, uint64_t cell)
{
    emit(lane, 0xff, 0x25);
    emit_relative(lane, cell, 0);
}

void emit_patch(struct lane *lane, uint64_t end, uint64_t target)
{
    uint8_t *field = lane->memory + (end - lane->start) - sizeof(uint32_t);
    __asm__ volatile("movl %1, (%0)" ::"r"(field), "r"((uint32_t)(target - end)) : "memory");
}

void emit_patch_cell(struct zone *zone, uint64_t cell, uint64_t value)
{
    STORE(*(uint64_t *)(zone->data.memory + (cell - zone->data.start)), value);
}

static void emit_slot(struct lane *lane, uint8_t opcode, int reg, int slot)
{
    emit(lane, 0x65, REX_W | (reg >> 3) << 2, opcode, (reg & 7) << 3 | 4, 0x25);
    emit_u32(lane, (uint64_t)slot);
}

void emit_store_slot(struct lane *lane, int slot, int reg)
{
    emit_slot(lane, 0x89, reg, slot);
}

void emit_load_slot(struct lane *lane, int reg, int slot)
{
    emit_slot(lane, 0x8b, reg, slot);
}

void emit_constant(struct lane *lane, int reg, uint64_t value)
{
    emit(lane, REX_W | reg >> 3, 0xb8 | (reg & 7));
    emit_bytes(lane, &value, sizeof value);
}

static bool fits(uint64_t value)
{
    return (int64_t)value == (int32_t)value;
}

void emit_move_stack(struct lane *lane, int distance)
{
    bool small = distance == (int8_t)distance;
    emit(lane, REX_W, 0x8d, small ? 0x64 : 0xa4, 0x24); /* lea distance(%rsp), %rsp */
    emit_bytes(lane, &distance, small ? 1 : sizeof distance);
}

/* One 8-byte store either way: two halves would stall the load that reads them back. */
void emit_push(struct lane *lane, struct zone *zone, uint64_t value)
{
    if (fits(value)) {
        emit(lane, 0x68);
        emit_u32(lane, value);
    } else {
        emit(lane, 0xff, 0x35);
        emit_relative(lane, emit_cell(zone, value), 0);
    }
}

static void emit_add_rcx(struct lane *lane, uint64_t amount)
{
    emit(lane, REX_W, 0x8d, 0x89); /* lea amount(%rcx), %rcx */
    emit_u32(lane, amount);
}

/* Subtracts the low half, swaps the high half down and subtracts that, then tests with jrcxz. */
void emit_expect(struct lane *lane, uint64_t value, uint64_t otherwise)
{
    uint64_t low = (uint64_t)(int32_t)-value;
    emit_add_rcx(lane, low);
    uint64_t rest = __builtin_bswap64(value + low);
    if (rest)
        emit(lane, REX_W, 0x0f, 0xc9);
    for (uint64_t step; (step = MIN(rest, (uint64_t)1 << 31)); rest -= step)
        emit_add_rcx(lane, -step);
    emit(lane, 0xe3, JUMP_SIZE);
    emit_jump(lane, ALWAYS, otherwise);
}

void emit_count(struct lane *lane, uint32_t id, bool flags_dead)
{
    uint64_t counter = CHANNEL_ADDRESS(reports.counts.count) + id * sizeof(uint32_t);
    /* The mark comes first, so that a worker killed in between leaves no count unmarked. */
    if (id >= COUNTS_UNMARKED) {
        emit(lane, 0xc6, 0x04, 0x25); /* movb $1, mark */
        emit_u32(lane, CHANNEL_ADDRESS(reports.counts.marked) + id / COUNTS_LINE);
        emit(lane, 1);
    }
    if (flags_dead) {
        emit(lane, 0xff, 0x04, 0x25); /* incl counter */
        emit_u32(lane, counter);
        return;
    }
    emit_store_slot(lane, SLOT_SPILL, REGISTER_R11);
    emit(lane, 0x44, 0x8b, 0x1c, 0x25); /* mov counter, %r11d */
    emit_u32(lane, counter);
    emit(lane, 0x45, 0x8d, 0x5b, 0x01); /* lea 1(%r11), %r11d */
    emit(lane, 0x44, 0x89, 0x1c, 0x25); /* mov %r11d, counter */
    emit_u32(lane, counter);
    emit_load_slot(lane, REGISTER_R11, SLOT_SPILL);
}

void emit_loop_count(struct lane *lane, struct lane *cold, struct gate gate, bool flags_dead)
{
    if (flags_dead) {
        emit_slot(lane, 0xff, 1, SLOT_LOOPS); /* decq */
        emit_jump(lane, CONDITION_EQUAL, lane_here(cold));
        emit_gate(cold, gate);
        return;
    }
    emit_store_slot(lane, SLOT_SPILL, REGISTER_RCX);
    emit_load_slot(lane, REGISTER_RCX, SLOT_LOOPS);
    emit(lane, 0xe2, JUMP_SIZE); /* loop */
    emit_jump(lane, ALWAYS, lane_here(cold));
    emit_gate_spilled(cold, &gate, sizeof gate);
    emit_store_slot(lane, SLOT_LOOPS, REGISTER_RCX);
    emit_load_slot(lane, REGISTER_RCX, SLOT_SPILL);
}

void emit_gate_spilled(struct lane *lane, const struct gate *gate, size_t size)
{
    emit(lane, REX_W, 0x8d, 0x0d, 8, 0, 0, 0); /* lea gate(%rip), %rcx */
    emit(lane, 0x65, 0xff, 0x24, 0x25);        /* jmp *%gs:SLOT_GATE */
    emit_u32(lane, SLOT_GATE);
    emit_bytes(lane, gate, size);
}

void emit_gate(struct lane *lane, struct gate gate)
{
    emit_store_slot(lane, SLOT_SPILL, REGISTER_RCX);
    emit_gate_spilled(lane, &gate, sizeof gate);
}

void emit_gate_if(struct lane *lane, uint64_t flag, const struct gate *gate, size_t size)
{
    emit_store_slot(lane, SLOT_SPILL, REGISTER_RCX);
    emit(lane, 0x0f, 0xb6, 0x0c, 0x25); /* movzbl flag, %ecx */
    emit_u32(lane, flag);
    emit(lane, 0xe3, 0); /* jrcxz */
    size_t skip = lane->used;
    emit_gate_spilled(lane, gate, size);
    lane->memory[skip - 1] = (uint8_t)(lane->used - skip);
    emit_load_slot(lane, REGISTER_RCX, SLOT_SPILL);
}

int emit_register_number(ZydisRegister reg)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
    bool general = whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15;
    return general ? (int)(whole - ZYDIS_REGISTER_RAX) : REGISTER_NONE;
}

static bool is_rip_relative(const ZydisDecodedInstruction *info)
{
    return info->attributes & ZYDIS_ATTRIB_HAS_MODRM && info->raw.modrm.mod == 0 &&
           info->raw.modrm.rm == 5 && info->raw.disp.size == 32;
}

static uint64_t rip_operand(const struct instruction *instruction)
{
    return instruction->flow.next + (uint64_t)instruction->info.raw.disp.value;
}

static bool reaches(const struct lane *lane, uint64_t address)
{
    return fits(address - lane_here(lane)) && fits(address - lane_here(lane) - CACHE_LINE);
}

/* The bit that would extend a base register's number. RIP-relative operands ignore it. */
static int base_extension(const ZydisDecodedInstruction *info)
{
    switch (info->encoding) {
    case ZYDIS_INSTRUCTION_ENCODING_VEX:
        return !info->raw.vex.B;
    case ZYDIS_INSTRUCTION_ENCODING_EVEX:
        return !info->raw.evex.B;
    case ZYDIS_INSTRUCTION_ENCODING_XOP:
        return !info->raw.xop.B;
    default:
        return info->raw.rex.B;
    }
}

/* A register that the instruction does not use, and that needs no SIB byte as its base. */
static int spare_base(const struct instruction *instruction)
{
    unsigned used = 0x1010; /* rsp and r12 */
    for (size_t i = 0; i < instruction->info.operand_count; i++) {
        const ZydisDecodedOperand *operand = &instruction->operands[i];
        int number = operand->type == ZYDIS_OPERAND_TYPE_REGISTER
                         ? emit_register_number(operand->reg.value)
                         : REGISTER_NONE;
        used |= number >= 0 ? 1U << number : 0;
    }
    return __builtin_ctz(~used & (base_extension(&instruction->info) ? 0xff00 : 0xff));
}

void emit_copy(struct lane *lane, const struct instruction *instruction, const uint8_t *code)
{
    const ZydisDecodedInstruction *info = &instruction->info;
    if (!is_rip_relative(info)) {
        emit_bytes(lane, code, info->length);
        return;
    }
    size_t before = info->raw.disp.offset;
    size_t after = info->length - before - sizeof(uint32_t);
    uint64_t address = rip_operand(instruction);
    if (reaches(lane, address)) {
        emit_bytes(lane, code, before);
        emit_relative(lane, address, after);
        emit_bytes(lane, code + info->length - after, after);
        return;
    }
    int base = spare_base(instruction);
    emit_store_slot(lane, SLOT_SPILL, base);
    emit_constant(lane, base, address);
    emit_inside(lane, instruction->address, base, 0);
    emit_bytes(lane, code, before - 1);
    emit(lane, 0x80 | (code[before - 1] & 0x38) | (base & 7), 0, 0, 0, 0); /* 0(base) */
    emit_bytes(lane, code + info->length - after, after);
    emit_load_slot(lane, base, SLOT_SPILL);
}

/* Re-encodes the branch's operand as that of a mov. */
void emit_destination(struct lane *lane, const struct instruction *instruction, const uint8_t *code)
{
    const ZydisDecodedInstruction *info = &instruction->info;
    bool relative = is_rip_relative(info);
    bool far = relative && !reaches(lane, rip_operand(instruction));
    if (far)
        emit_constant(lane, REGISTER_RCX, rip_operand(instruction));
    if (info->attributes & ZYDIS_ATTRIB_HAS_SEGMENT_FS)
        emit(lane, 0x64);
    if (info->attributes & ZYDIS_ATTRIB_HAS_ADDRESSSIZE)
        emit(lane, 0x67);
    if (far) {
        emit(lane, REX_W, 0x8b, 0x09);
        return;
    }
    size_t modrm = info->raw.modrm.offset;
    emit(lane, REX_W | info->raw.rex.X << 1 | info->raw.rex.B, 0x8b,
         (code[modrm] & 0xc7) | REGISTER_RCX << 3);
    if (relative)
        emit_relative(lane, rip_operand(instruction), 0);
    else
        emit_bytes(lane, code + modrm + 1, info->length - modrm - 1);
}
