/* emit.h: writes the pieces of x86-64 code that translation is made of. None of them changes the
 * flags unless it says so. Registers go by their numbers in instructions. */
#pragma once
#include "props/instruction.h"
#include "soft/cache.h"

enum {
    REGISTER_NONE = -1,
    REGISTER_RCX = 1,
    REGISTER_RSI = 6,
    REGISTER_RDI = 7,
    REGISTER_R11 = 11
};

#define JUMP_SIZE           5
#define ALWAYS              (-1) /* in place of a condition code */
#define CONDITION_EQUAL     4
#define CONDITION_NOT_EQUAL 5

void emit_bytes(struct lane *lane, const void *bytes, size_t size);
#define emit(lane, ...)                                                                            \
    emit_bytes(lane, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))
void emit_u32(struct lane *lane, uint64_t value);
/* The displacement to `target`, in an instruction that ends `tail` bytes after it. */
void emit_relative(struct lane *lane, uint64_t target, size_t tail);
/* A new cell of the zone's data; returns its address. */
uint64_t emit_cell(struct zone *zone, uint64_t value);

/* What follows starts the target's instruction at `original`, or is a later part of it. */
void emit_boundary(struct lane *lane, uint64_t original);
void emit_inside(struct lane *lane, uint64_t original, int spilled, int pushed);

/* Pad so that a displacement `offset` bytes on lies within one cache line. */
void emit_align_patch(struct lane *lane, size_t offset);
void emit_jump(struct lane *lane, int condition, uint64_t target);
void emit_jump_cell(struct lane *lane, uint64_t cell);
/* Point the jump or call that ends at `end` to `target`, with one store. */
void emit_patch(struct lane *lane, uint64_t end, uint64_t target);
void emit_patch_cell(struct zone *zone, uint64_t cell, uint64_t value);

void emit_store_slot(struct lane *lane, int slot, int reg);
void emit_load_slot(struct lane *lane, int reg, int slot);
void emit_constant(struct lane *lane, int reg, uint64_t value);
void emit_move_stack(struct lane *lane, int distance);
void emit_push(struct lane *lane, struct zone *zone, uint64_t value);

/* Go to `otherwise` unless rcx holds `value`. Changes rcx. */
void emit_expect(struct lane *lane, uint64_t value, uint64_t otherwise);

/* Count edge `id`. With `flags_dead`, faster and changing the flags. */
void emit_count(struct lane *lane, uint32_t id, bool flags_dead);

/* Count one round of a loop, and enter the runtime with `gate` if the turn has no more. That goes
 * to `cold`. With `flags_dead`, faster and changing the flags. */
void emit_loop_count(struct lane *lane, struct lane *cold, struct gate gate, bool flags_dead);

/* With rcx spilled: enter the runtime with the `size` bytes that start at `gate`. */
void emit_gate_spilled(struct lane *lane, const struct gate *gate, size_t size);
void emit_gate(struct lane *lane, struct gate gate);
/* Enter it only if the byte at the 32-bit address `flag` is not 0. */
void emit_gate_if(struct lane *lane, uint64_t flag, const struct gate *gate, size_t size);

/* The instruction whose bytes are at `code`, with the same effect as where it stood. */
void emit_copy(struct lane *lane, const struct instruction *instruction, const uint8_t *code);
/* Load rcx with the destination of that indirect jump or call. */
void emit_destination(struct lane *lane, const struct instruction *instruction,
                      const uint8_t *code);

/* The number of the general register that `reg` is part of, or REGISTER_NONE. */
int emit_register_number(ZydisRegister reg);
