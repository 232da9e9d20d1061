#include "soft/unit.h"

#include <unistd.h>

#include "soft/access_checks.h"
#include "soft/checked_code.h"
#include "soft/compare.h"
#include "soft/emit.h"
#include "soft/fills.h"
#include "soft/liveness.h"
#include "soft/transfer.h"

#define INSTRUCTION_LIMIT   256
#define WRITTEN_BLOCK_LIMIT 96         /* bytes */
#define STOP                UINT64_MAX /* in place of the next address: nothing follows */

static void translate(struct unit *unit, uint64_t address, int budget);

/* The stub that asks for `link`. */
static uint64_t link_stub(struct unit *unit, struct link link)
{
    struct translator *translator = unit->translator;
    struct lane *cold = &unit->region->zone->cold;
    uint64_t stub = lane_here(cold);
    emit_gate(cold, (struct gate){GATE_LINK, (uint32_t)translator->links.count, .to = link.to});
    array_push(&translator->links, link);
    return stub;
}

/* A jump, or with LINK_CALL a call, that will be pointed at the translation of `to`. */
static void emit_link(struct unit *unit, enum link_kind kind, int condition, uint64_t from,
                      uint64_t to)
{
    struct lane *lane = unit->lane;
    size_t opcode_size = condition == ALWAYS ? 1 : 2;
    emit_align_patch(lane, opcode_size);
    uint64_t end = lane_here(lane) + opcode_size + sizeof(uint32_t);
    uint64_t stub = link_stub(unit, (struct link){kind, unit->region, {lane}, end, from, to});
    if (kind != LINK_CALL) {
        emit_jump(lane, condition, stub);
        return;
    }
    emit(lane, 0xe8);
    emit_relative(lane, stub, 0);
}

/* Whether direct branches in this unit can lead straight to the translation of `address`. */
static bool can_link(const struct unit *unit, uint64_t address)
{
    return unit->region->kind != REGION_WRITTEN && region_holds(unit->region, address);
}

/* Every loop has a branch that goes back, or an indirect jump. Our allocator keeps the turn, since
 * it holds a lock. */
static bool counts_loop(const struct unit *unit, uint64_t from, uint64_t to)
{
    const struct checked_code *code = unit->region->checked;
    return to <= from && translator_orders(unit->translator)->counts_loops &&
           !(code && code->kind == CODE_ALLOCATOR);
}

/* The thread is about to go on at `to`. */
static void note_loop(struct unit *unit, uint64_t from, uint64_t to)
{
    if (counts_loop(unit, from, to))
        emit_loop_count(
            unit->lane, &unit->region->zone->cold, (struct gate){GATE_YIELD, TURN_LOOPS, .to = to},
            liveness_flags_dead(&unit->translator->regions, unit->region, to, FLAGS_OF_INC));
}

static bool is_noted(const struct unit *unit, uint64_t branch, uint64_t to)
{
    location place;
    enum translation_mode mode = unit->translator->mode;
    return mode == TRANSLATE_BRANCHES || counts_loop(unit, branch, to) ||
           (mode == TRANSLATE_EDGES && mapping_locate(&unit->region->mapping, branch, &place));
}

static void note_side(struct unit *unit, bool taken, uint64_t from, uint64_t to)
{
    location place;
    transfer_log(unit, taken ? BRANCH_TAKEN : BRANCH_NOT_TAKEN, from, to);
    if (mapping_locate(&unit->region->mapping, from, &place))
        transfer_count(unit, place, to);
    note_loop(unit, from, to);
}

static bool condition_holds(int condition, uint64_t flags)
{
    bool carry = flags & ZYDIS_CPUFLAG_CF;
    bool zero = flags & ZYDIS_CPUFLAG_ZF;
    bool sign = flags & ZYDIS_CPUFLAG_SF;
    bool overflow = flags & ZYDIS_CPUFLAG_OF;
    bool parity = flags & ZYDIS_CPUFLAG_PF;
    bool less = sign != overflow;
    const bool holds[] = {overflow, carry, zero, carry || zero, sign, parity, less, less || zero};
    return holds[condition / 2] != (condition & 1);
}

/* The side that runs first follows on; the other is a link. */
static uint64_t translate_conditional(struct unit *unit, const struct instruction *instruction,
                                      const uint8_t *code)
{
    const ZydisDecodedInstruction *info = &instruction->info;
    const struct flow *flow = &instruction->flow;
    int condition = info->opcode & 15;
    bool taken = false;
    if ((info->opcode & 0xf0) == 0xe0) { /* loop and jrcxz have only a short form */
        emit_bytes(unit->lane, code, info->length - 1U);
        emit(unit->lane, 2, 0xeb, 0);
        size_t skip = unit->lane->used;
        emit_link(unit, LINK_TAKEN, ALWAYS, instruction->address, flow->target);
        unit->lane->memory[skip - 1] = (uint8_t)(unit->lane->used - skip);
        unit->flags_known = false;
    } else {
        taken = unit->flags_known && condition_holds(condition, unit->flags);
        uint64_t other = taken ? flow->next : flow->target;
        uint64_t host = is_noted(unit, instruction->address, other)
                            ? 0
                            : table_get(&unit->region->blocks, other);
        if (host)
            emit_jump(unit->lane, condition ^ taken, host);
        else
            emit_link(unit, taken ? LINK_NOT_TAKEN : LINK_TAKEN, condition ^ taken,
                      instruction->address, other);
    }
    uint64_t next = taken ? flow->target : flow->next;
    note_side(unit, taken, instruction->address, next);
    return next;
}

/* After a call: the entry for its return, and the code there. */
static uint64_t translate_return_point(struct unit *unit, uint64_t address, int budget)
{
    if (!can_link(unit, address))
        return STOP;
    struct chain_entry entry = transfer_entry(unit, SITE_RETURN, address);
    translate(unit, address, budget);
    transfer_publish(unit, SITE_RETURN, address, entry);
    return STOP;
}

static uint64_t translate_call(struct unit *unit, const struct instruction *instruction, int budget)
{
    const struct flow *flow = &instruction->flow;
    struct lane *lane = unit->lane;
    transfer_log(unit, BRANCH_CALL, instruction->address, flow->target);
    emit_push(lane, unit->region->zone, flow->next);
    /* A call to the next instruction only asks for its address, and never returns. */
    if (!can_link(unit, flow->target) || flow->target == flow->next)
        return flow->target;
    emit_inside(lane, instruction->address, REGISTER_NONE, sizeof flow->next);
    uint64_t callee = table_get(&unit->region->callees, flow->target);
    if (callee) {
        emit(lane, 0xe8);
        emit_relative(lane, callee, 0);
    } else {
        emit_link(unit, LINK_CALL, ALWAYS, instruction->address, flow->target);
    }
    return translate_return_point(unit, flow->next, budget);
}

/* Most PLT slots are bound before the snapshot and never change: test for that value first. */
static void guess_plt_target(struct unit *unit, const struct instruction *instruction)
{
    struct translator *translator = unit->translator;
    struct lane *lane = unit->lane;
    struct zone *zone = unit->region->zone;
    uint64_t slot = instruction->flow.slot;
    uint64_t target;
    if (translator->mode == TRANSLATE_BRANCHES || unit->region->kind != REGION_FIXED ||
        slot - lane_here(lane) + 2 * GIB - KIB > 4 * GIB - 2 * KIB ||
        pread(translator->regions.memory, &target, sizeof target, (off_t)slot) != sizeof target)
        return;
    struct region *region = regions_fixed(&translator->regions, target);
    if (!region)
        return;
    for (size_t half = 0; half < 2; half++) {
        emit(lane, 0x81, 0x3d); /* cmpl $half, slot(%rip) */
        emit_relative(lane, slot + 4 * half, sizeof(uint32_t));
        emit_u32(lane, target >> 32 * half);
        emit(lane, 0x70 | CONDITION_NOT_EQUAL, half ? 6 : 18);
    }
    uint64_t cell = emit_cell(zone, 0);
    struct link link = {LINK_CELL, region, .zone = zone, .end = cell, .to = target};
    emit_patch_cell(zone, cell, link_stub(unit, link));
    emit_jump_cell(lane, cell);
}

/* An instruction that is no branch. Returns the address of the one that runs next. */
static uint64_t translate_plain(struct unit *unit, const struct instruction *instruction,
                                const uint8_t *code)
{
    struct lane *lane = unit->lane;
    const ZydisDecodedInstruction *info = &instruction->info;
    uint64_t next = instruction->flow.next;
    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_SYSCALL:
        emit_gate(lane, (struct gate){GATE_SYSCALL, 0, instruction->address, next});
        return next;
    case ZYDIS_MNEMONIC_RDTSC:
    case ZYDIS_MNEMONIC_RDTSCP:
        emit_gate(lane, (struct gate){GATE_TICKS, info->mnemonic == ZYDIS_MNEMONIC_RDTSCP});
        return next;
    case ZYDIS_MNEMONIC_CPUID:
        emit_gate(lane, (struct gate){GATE_CPUID});
        return next;
    case ZYDIS_MNEMONIC_RDRAND:
    case ZYDIS_MNEMONIC_RDSEED: {
        uint32_t number = (uint32_t)emit_register_number(instruction->operands[0].reg.value);
        emit_gate(lane, (struct gate){GATE_RANDOM, number, .to = info->operand_width / 8U});
        return next;
    }
    case ZYDIS_MNEMONIC_PAUSE: /* what it spins for cannot happen in its own turn */
        if (translator_orders(unit->translator)->counts_loops)
            emit_gate(lane, (struct gate){GATE_YIELD, .to = next});
        return next;
    case ZYDIS_MNEMONIC_XBEGIN: /* it aborts at once */
        emit(lane, 0xb8, 0, 0, 0, 0);
        return next + (uint64_t)info->raw.imm[0].value.s;
    default:
        emit_copy(lane, instruction, code);
        return next;
    }
}

/* Such a call can be left out. A harness's coverage hooks are made so. */
static bool calls_empty_function(struct unit *unit, const struct flow *flow)
{
    if (flow->kind != FLOW_CALL || flow->target == flow->next ||
        unit->region->kind != REGION_FIXED || unit->translator->mode == TRANSLATE_BRANCHES)
        return false;
    struct bytes code = regions_code(&unit->translator->regions, unit->region, flow->target);
    return code.size && code.data[0] == 0xc3; /* ret */
}

/* Returns the address of the instruction to translate next, or STOP. */
static uint64_t translate_one(struct unit *unit, const struct instruction *instruction,
                              const uint8_t *code, int budget)
{
    const struct flow *flow = &instruction->flow;
    const struct mapping *mapping = &unit->region->mapping;
    if (unit->translator->mode == TRANSLATE_FILLS)
        fills_emit(unit, instruction);
    if (calls_empty_function(unit, flow))
        return flow->next;
    if (unit->translator->mode == TRANSLATE_COMPARISONS)
        compare_emit(unit, instruction);
    if (unit->translator->mode == TRANSLATE_CHECKS)
        access_checks_emit(unit, instruction);
    unit->flags_known &= flow->kind == FLOW_CONDITIONAL || flow->kind == FLOW_JUMP;
    switch (flow->kind) {
    case FLOW_CONDITIONAL:
        return translate_conditional(unit, instruction, code);
    case FLOW_JUMP:
        transfer_log(unit, BRANCH_JUMP, instruction->address, flow->target);
        note_loop(unit, instruction->address, flow->target);
        return flow->target;
    case FLOW_CALL:
        return translate_call(unit, instruction, budget);
    case FLOW_INDIRECT_CALL:
        transfer_indirect(unit, instruction, code, true);
        return translate_return_point(unit, flow->next, budget);
    case FLOW_INDIRECT_JUMP: {
        bool plt = flow_is_plt_jump(flow, mapping->module, mapping->bias);
        if (plt)
            guess_plt_target(unit, instruction);
        else
            note_loop(unit, instruction->address, instruction->address);
        transfer_indirect(unit, instruction, code, !plt);
        return STOP;
    }
    case FLOW_RETURN:
        transfer_return(unit, instruction);
        return STOP;
    default:
        return translate_plain(unit, instruction, code);
    }
}

static void leave_open(struct unit *unit, uint64_t address)
{
    emit_align_patch(unit->lane, 1);
    emit_boundary(unit->lane, address);
    emit_link(unit, LINK_TAIL, ALWAYS, 0, address);
    unit->lane->opened = ++unit->translator->cache.clock;
}

/* An instruction that cannot be fetched faults; one that is not valid is illegal. */
static void emit_undecodable(struct unit *unit, struct bytes code)
{
    if (code.size < ZYDIS_MAX_INSTRUCTION_LENGTH)
        emit(unit->lane, 0xf4);
    else
        emit(unit->lane, 0x0f, 0x0b);
}

/* Translate from `address` on, for at most `budget` instructions. */
static void translate(struct unit *unit, uint64_t address, int budget)
{
    struct region *region = unit->region;
    bool written = region->kind == REGION_WRITTEN;
    unit->lane->opened = 0;
    do {
        emit_boundary(unit->lane, address);
        uint64_t host = table_get(&region->blocks, address);
        if (host) {
            emit_jump(unit->lane, ALWAYS, host);
            return;
        }
        bool checked = address >= unit->checked_start && address < unit->checked_end;
        if (written ? !checked : !region_holds(region, address)) {
            transfer_far(unit, address);
            return;
        }
        struct bytes code = regions_code(&unit->translator->regions, region, address);
        struct instruction instruction = {0};
        bool valid = code.size && instruction_decode(&instruction, code, address);
        if (!valid && (written || address == unit->requested)) {
            emit_undecodable(unit, code);
            return;
        }
        if (!written && (!valid || budget-- <= 0 ||
                         (instruction.flow.kind == FLOW_CONDITIONAL && !unit->flags_known))) {
            leave_open(unit, address);
            return;
        }
        if (written) /* a branch back into this block must check its bytes again */
            unit->checked_start = instruction.flow.kind == FLOW_NEXT ? address : unit->checked_end;
        else if (!unit->tested)
            *table_slot(&region->blocks, address) = lane_here(unit->lane);
        if (instruction.flow.kind == FLOW_TRAP) /* what follows may well be padding */
            budget = 0;
        address = translate_one(unit, &instruction, code.data, budget);
    } while (address != STOP);
}

uint64_t unit_resolve(struct unit *unit, const struct link *link, bool alone)
{
    struct region *region = unit->region;
    bool side = link->kind == LINK_TAKEN || link->kind == LINK_NOT_TAKEN;
    uint64_t host =
        table_get(link->kind == LINK_CALL ? &region->callees : &region->blocks, link->to);
    if (side && is_noted(unit, link->from, link->to))
        host = 0;
    if (!host && link->kind == LINK_TAIL && alone && link->end == lane_here(link->lane) &&
        lane_has_room(link->lane)) {
        unit->lane = link->lane;
        unit->lane->used -= JUMP_SIZE;
        translate(unit, link->to, INSTRUCTION_LIMIT);
        return link->end - JUMP_SIZE;
    }
    if (!host) {
        host = lane_here(unit->lane);
        if (link->kind == LINK_CALL) {
            *table_slot(&region->callees, link->to) = host;
            transfer_begin_callee(unit);
        } else if (side) {
            note_side(unit, link->kind == LINK_TAKEN, link->from, link->to);
        }
        translate(unit, link->to, INSTRUCTION_LIMIT);
    }
    if (link->kind == LINK_CELL)
        emit_patch_cell(link->zone, link->end, host);
    else
        emit_patch(link->lane, link->end, host);
    return host;
}

static bool writes_memory(const struct instruction *instruction)
{
    for (size_t i = 0; i < instruction->info.operand_count; i++) {
        const ZydisDecodedOperand *operand = &instruction->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base != ZYDIS_REGISTER_RSP &&
            operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            return true;
    }
    return false;
}

/* A block of written code ends at a branch, and at a store, which may change what comes next. */
static uint64_t written_block_end(struct unit *unit, uint64_t start)
{
    struct instruction instruction;
    uint64_t end = start;
    while (end - start < WRITTEN_BLOCK_LIMIT &&
           regions_decode(&unit->translator->regions, unit->region, end, &instruction)) {
        end = instruction.flow.next;
        if (instruction.flow.kind != FLOW_NEXT || writes_memory(&instruction))
            break;
    }
    return end > start ? end : start + ZYDIS_MAX_INSTRUCTION_LENGTH;
}

uint64_t unit_enter(struct unit *unit, uint32_t site, uint64_t address)
{
    if (unit->region->kind == REGION_WRITTEN) {
        unit->checked_start = address;
        unit->checked_end = written_block_end(unit, address);
    }
    const struct chain_entry *known = transfer_find(unit, site, address);
    if (known)
        return known->host;
    struct chain_entry entry = transfer_entry(unit, site, address);
    translate(unit, address, INSTRUCTION_LIMIT);
    transfer_publish(unit, site, address, entry);
    return entry.host;
}
