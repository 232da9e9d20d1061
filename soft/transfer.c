#include "soft/transfer.h"

#include <string.h>
#include <xxhash.h>

#include "soft/emit.h"
#include "soft/liveness.h"

void transfer_count(struct unit *unit, location branch, uint64_t destination)
{
    struct translator *translator = unit->translator;
    struct edge edge = {branch};
    if (translator->mode != TRANSLATE_EDGES ||
        !mapping_locate(&unit->region->mapping, destination, &edge.destination))
        return;
    uint32_t id = program_edge_id(translator->program, edge);
    if (id != EDGE_NONE)
        emit_count(
            unit->lane, id,
            liveness_flags_dead(&translator->regions, unit->region, destination, FLAGS_OF_INC));
}

void transfer_log(struct unit *unit, enum branch_kind kind, uint64_t from, uint64_t to)
{
    if (unit->translator->mode == TRANSLATE_BRANCHES)
        emit_gate(unit->lane, (struct gate){GATE_BRANCH, kind, from, to});
}

static uint32_t site_of(struct unit *unit, uint64_t address, bool is_call, bool counted)
{
    struct translator *translator = unit->translator;
    location place;
    if (!counted || translator->mode != TRANSLATE_EDGES ||
        !mapping_locate(&unit->region->mapping, address, &place))
        return is_call ? SITE_CALL : SITE_JUMP;
    uint64_t *number = table_slot(&translator->site_numbers, place ^ (uint64_t)is_call << 47);
    if (!*number) {
        *number = translator->sites.count;
        array_push(&translator->sites, (struct site){place, is_call});
    }
    return (uint32_t)*number;
}

/* With rcx spilled and the destination in both rcx and its slot. */
static void emit_dispatch(struct lane *lane, uint32_t site, bool is_call)
{
    emit(lane, 0x65, 0xc7, 0x04, 0x25); /* movl $site, %gs:SLOT_SITE */
    emit_u32(lane, SLOT_SITE);
    emit_u32(lane, site);
    if (chains_salt(site)) {
        emit(lane, 0x8d, 0x89); /* lea salt(%rcx), %ecx */
        emit_u32(lane, chains_salt(site));
    }
    emit(lane, 0x0f, 0xb7, 0xc9);                  /* movzwl %cx, %ecx */
    emit(lane, 0xff, is_call ? 0x14 : 0x24, 0xcd); /* call or jmp *jumps(,%rcx,8) */
    emit_u32(lane, SOFT_ORDERS_ADDRESS(jumps));
}

void transfer_indirect(struct unit *unit, const struct instruction *instruction,
                       const uint8_t *code, bool counted)
{
    struct lane *lane = unit->lane;
    uint64_t address = instruction->address;
    bool is_call = instruction->flow.kind == FLOW_INDIRECT_CALL;
    emit_store_slot(lane, SLOT_SPILL, REGISTER_RCX);
    emit_inside(lane, address, REGISTER_RCX, 0);
    emit_destination(lane, instruction, code);
    emit_store_slot(lane, SLOT_TARGET, REGISTER_RCX);
    if (unit->translator->mode == TRANSLATE_BRANCHES) {
        struct gate gate = {GATE_BRANCH, is_call ? BRANCH_INDIRECT_CALL : BRANCH_INDIRECT_JUMP,
                            address};
        emit_gate_spilled(lane, &gate, sizeof gate);
        emit_load_slot(lane, REGISTER_RCX, SLOT_TARGET);
    }
    if (is_call) {
        emit_push(lane, unit->region->zone, instruction->flow.next);
        emit_inside(lane, address, REGISTER_RCX, sizeof address);
    }
    emit_dispatch(lane, site_of(unit, address, is_call, counted), is_call);
}

void transfer_far(struct unit *unit, uint64_t address)
{
    emit_store_slot(unit->lane, SLOT_SPILL, REGISTER_RCX);
    emit_constant(unit->lane, REGISTER_RCX, address);
    emit_store_slot(unit->lane, SLOT_TARGET, REGISTER_RCX);
    emit_dispatch(unit->lane, SITE_JUMP, false);
}

void transfer_begin_callee(struct unit *unit)
{
    emit_move_stack(unit->lane, sizeof(uint64_t));
    if (unit->translator->mode != TRANSLATE_FILLS)
        return;
    /* That has overwritten the first word of the frame that has just been filled. */
    emit(unit->lane, 0xff, 0x34, 0x25); /* push first_word */
    emit_u32(unit->lane, SOFT_REPORTS_ADDRESS(fills.first_word));
    emit_move_stack(unit->lane, sizeof(uint64_t));
}

void transfer_return(struct unit *unit, const struct instruction *instruction)
{
    struct lane *lane = unit->lane;
    transfer_log(unit, BRANCH_RETURN, instruction->address, 0);
    emit_store_slot(lane, SLOT_SPILL, REGISTER_RCX);
    emit_inside(lane, instruction->address, REGISTER_RCX, 0);
    if (instruction->info.raw.imm[0].size) { /* ret $n: move the address up over the arguments */
        emit(lane, 0x59);
        emit_move_stack(lane, (uint16_t)instruction->info.raw.imm[0].value.u);
        emit(lane, 0x51);
    }
    /* Generated code may return a result in the flags, which only a jump's chain always keeps. */
    if (unit->region->kind == REGION_WRITTEN) {
        emit(lane, 0x59);
        emit_store_slot(lane, SLOT_TARGET, REGISTER_RCX);
        emit_dispatch(lane, SITE_JUMP, false);
        return;
    }
    emit(lane, 0x0f, 0xb7, 0x0c, 0x24); /* movzwl (%rsp), %ecx */
    emit(lane, 0xff, 0x34, 0xcd);       /* push returns(,%rcx,8) */
    emit_u32(lane, SOFT_ORDERS_ADDRESS(returns));
    emit(lane, 0xc3);
}

static struct bytes checked_bytes(struct unit *unit)
{
    struct bytes code = regions_code(&unit->translator->regions, unit->region, unit->checked_start);
    return (struct bytes){code.data, MIN(code.size, unit->checked_end - unit->checked_start)};
}

static uint64_t checksum_of(struct unit *unit)
{
    struct bytes code = checked_bytes(unit);
    return code.size ? XXH3_64bits(code.data, code.size) : 0;
}

/* Go to `otherwise` unless the region is live, and its code is still what was translated. */
static void emit_region_checks(struct unit *unit, uint64_t otherwise)
{
    static const uint8_t loads[][3] = {
        [1] = {0x0f, 0xb6, 0x09}, /* from (%rcx) to rcx, by size */
        [2] = {0x0f, 0xb7, 0x09},
        [4] = {0x40, 0x8b, 0x09},
        [8] = {0x48, 0x8b, 0x09},
    };
    struct lane *lane = unit->lane;
    emit(lane, 0x0f, 0xb6, 0x0c, 0x25); /* movzbl live, %ecx */
    emit_u32(lane, LIVE_REGIONS + unit->region->id);
    emit_expect(lane, 1, otherwise);
    struct bytes code = checked_bytes(unit);
    for (size_t done = 0, size; done < code.size; done += size) {
        /* Aligned, since the target may have turned alignment checks on. */
        for (size = 8; size > code.size - done || (unit->checked_start + done) % size;)
            size /= 2;
        uint64_t value = 0;
        memcpy(&value, code.data + done, size);
        emit_constant(lane, REGISTER_RCX, unit->checked_start + done);
        emit_bytes(lane, loads[size], sizeof loads[size]);
        emit_expect(lane, value, otherwise);
    }
}

struct chain_entry transfer_entry(struct unit *unit, uint32_t site, uint64_t address)
{
    struct translator *translator = unit->translator;
    struct region *region = unit->region;
    struct zone *zone = region->zone;
    struct lane *lane = unit->lane;
    bool returns = site == SITE_RETURN;
    struct chain_entry entry = {
        .host = lane_here(lane),
        .zone = zone,
        .cell = emit_cell(zone,
                          returns ? translator->chains.return_miss : translator->chains.jump_miss),
        .checksum = checksum_of(unit),
        .changes_flags = returns && region->kind == REGION_FIXED &&
                         liveness_flags_dead(&translator->regions, region, address, FLAGS_OF_CMP),
    };
    uint64_t stranger = lane_here(&zone->cold);
    if (returns)
        emit_move_stack(&zone->cold, -(int)sizeof address);
    emit_jump_cell(&zone->cold, entry.cell);

    emit_inside(lane, address, REGISTER_RCX, 0);
    if (returns)
        emit(lane, 0x59); /* pop %rcx */
    else
        emit_load_slot(lane, REGISTER_RCX, SLOT_TARGET);
    if (entry.changes_flags) {
        emit(lane, 0x48, 0x3b, 0x0d); /* cmp cell(%rip), %rcx */
        emit_relative(lane, emit_cell(zone, address), 0);
        emit_jump(lane, CONDITION_NOT_EQUAL, stranger);
    } else {
        emit_expect(lane, address, stranger);
    }
    if (region->kind != REGION_FIXED)
        emit_region_checks(unit, stranger);
    emit_load_slot(lane, REGISTER_RCX, SLOT_SPILL);
    if (!returns && translator->sites.items[site].is_call)
        transfer_begin_callee(unit);
    if (!returns && site >= SITE_FIRST_COUNTED)
        transfer_count(unit, translator->sites.items[site].place, address);
    return entry;
}

static uint64_t entry_key(uint32_t site, uint64_t address)
{
    return (uint64_t)site << 48 | address;
}

void transfer_publish(struct unit *unit, uint32_t site, uint64_t address, struct chain_entry entry)
{
    uint64_t *number = table_slot(&unit->region->entries, entry_key(site, address));
    *number = chains_add(&unit->translator->chains, site, address, entry, (uint32_t)*number);
}

const struct chain_entry *transfer_find(struct unit *unit, uint32_t site, uint64_t address)
{
    uint64_t number = table_get(&unit->region->entries, entry_key(site, address));
    const struct chain_entry *entry = &unit->translator->chains.entries.items[number];
    return number && entry->checksum == checksum_of(unit) ? entry : NULL;
}
