#include "soft/fills.h"

#include <fnmatch.h>

#include "props/eh_frame.h"
#include "soft/emit.h"

#define LOOK_AHEAD 4

/* In the translator's `fill_sites`, address 0 of a module that has been looked at says this. */
enum {
    HAS_NO_ALLOCATOR = 1,
    HAS_ALLOCATOR
};

/* C++'s operators count only in a module that has malloc(). Any others call that. */
static const struct {
    const char *pattern;
    enum fill_site site;
} functions[] = {
    {"malloc", FILL_MALLOC},
    {"valloc", FILL_MALLOC},
    {"_Zn[wa]m", FILL_MALLOC},
    {"_Zn[wa]mRKSt9nothrow_t", FILL_MALLOC},
    {"_Zn[wa]mSt11align_val_t*", FILL_MALLOC},
    {"calloc", FILL_CALLOC},
    {"realloc", FILL_REALLOC},
    {"memalign", FILL_MEMALIGN},
    {"aligned_alloc", FILL_MEMALIGN},
    {"posix_memalign", FILL_POSIX_MEMALIGN},
    {"free", FILL_FREE},
    {"_Zd[la]Pv", FILL_FREE},
    {"_Zd[la]Pv[mRS]*", FILL_FREE},
    {"malloc_usable_size", FILL_USABLE_SIZE},
};

struct scan {
    struct table *sites;
    uint32_t module;
};

static void take_symbol(void *context, const struct symbol *symbol)
{
    const struct scan *scan = context;
    for (size_t i = 0; !symbol->is_resolver && i < COUNT_OF(functions); i++) {
        if (symbol->name[0] != functions[i].pattern[0] ||
            fnmatch(functions[i].pattern, symbol->name, 0))
            continue;
        *table_slot(scan->sites, location_make(scan->module, symbol->start)) = functions[i].site;
        if (!i)
            *table_slot(scan->sites, location_make(scan->module, 0)) = HAS_ALLOCATOR;
    }
}

/* Returns whether it has an allocator. */
static bool learn_module(struct translator *translator, const struct module *module)
{
    location key = location_make(module->index, 0);
    if (!table_get(&translator->fill_sites, key)) {
        *table_slot(&translator->fill_sites, key) = HAS_NO_ALLOCATOR;
        symbols_each(module, take_symbol, &(struct scan){&translator->fill_sites, module->index});
        extent_list extents = {0};
        if (module->traced)
            eh_frame_list(module, &extents);
        array_each (extent, &extents)
            *table_slot(&translator->function_starts, location_make(module->index, extent->start)) =
                true;
        array_free(&extents);
    }
    return table_get(&translator->fill_sites, key) == HAS_ALLOCATOR;
}

static void describe_frame(struct gate *gate, const struct instruction *instruction)
{
    const ZydisDecodedOperand *amount = &instruction->operands[1];
    bool subtracts = instruction->info.mnemonic == ZYDIS_MNEMONIC_SUB;
    if ((!subtracts && instruction->info.mnemonic != ZYDIS_MNEMONIC_ADD) ||
        instruction_operand_gpr(&instruction->operands[0]) != GPR_RSP)
        return;
    if (amount->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        int64_t size = subtracts ? amount->imm.value.s : -amount->imm.value.s;
        gate->index = size > 0 ? FILL_FRAME : FILL_NOTHING;
        gate->to = (uint64_t)size;
    } else if (subtracts && instruction_operand_gpr(amount) >= 0) {
        gate->index = FILL_ALLOCA;
        gate->to = (uint64_t)instruction_operand_gpr(amount);
    }
}

static bool ends_frame(const struct instruction *instruction)
{
    ZydisMnemonic mnemonic = instruction->info.mnemonic;
    return mnemonic == ZYDIS_MNEMONIC_POP || mnemonic == ZYDIS_MNEMONIC_LEAVE ||
           (mnemonic == ZYDIS_MNEMONIC_ADD &&
            instruction_operand_gpr(&instruction->operands[0]) == GPR_RSP);
}

/* The cold part of a function has unwinding tables of its own too, and may be entered with data in
 * the red zone. So a jump is taken for a call only just after the end of a frame. */
static void note_tail_call(struct unit *unit, const struct instruction *instruction, location place)
{
    struct translator *translator = unit->translator;
    uint64_t bias = unit->region->mapping.bias;
    struct instruction next = *instruction;
    for (int i = 0; i < LOOK_AHEAD && next.flow.kind == FLOW_NEXT; i++)
        if (!regions_decode(&translator->regions, unit->region, next.flow.next, &next))
            return;
    if (next.flow.kind == FLOW_JUMP &&
        table_get(&translator->function_starts,
                  location_make(location_module(place), next.flow.target - bias)))
        *table_slot(&translator->fill_sites, place + next.address - instruction->address) =
            FILL_TAIL_CALL;
}

void fills_emit(struct unit *unit, const struct instruction *instruction)
{
    const struct mapping *mapping = &unit->region->mapping;
    const struct module *module = mapping->module;
    if (!module)
        return;
    const struct flow *flow = &instruction->flow;
    location place = location_make(module->index, instruction->address - mapping->bias);
    bool allocates = learn_module(unit->translator, module);
    uint32_t entry = (uint32_t)table_get(&unit->translator->fill_sites, place);
    if (entry == FILL_TAIL_CALL || (entry && allocates))
        emit_gate(unit->lane, (struct gate){GATE_FILL, entry, place});
    if (module->traced && ends_frame(instruction))
        note_tail_call(unit, instruction, place);

    /* A runtime's frames are left alone, but it calls main() and other functions of the program. */
    struct gate gate = {GATE_FILL, FILL_NOTHING, place};
    if (flow->kind == FLOW_INDIRECT_CALL ||
        (module->traced && flow->kind == FLOW_CALL && flow->target != flow->next))
        gate.index = FILL_CALL;
    else if (allocates && flow->kind == FLOW_RETURN)
        gate.index = FILL_RETURN;
    else if (module->traced)
        describe_frame(&gate, instruction);
    if (gate.index == FILL_RETURN)
        emit_gate_if(unit->lane, SOFT_REPORTS_ADDRESS(fills.allocating), &gate, sizeof gate);
    else if (gate.index)
        emit_gate(unit->lane, gate);
}
