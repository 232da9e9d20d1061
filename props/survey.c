#include "props/survey.h"

#include "util/alloc.h"

struct opening {
    uint64_t address;
    struct path path;
};

struct walker {
    struct code *code;
    struct survey survey;
    ARRAY(struct opening) open;
};

static void mark(struct survey *survey, uint64_t address, enum survey_mark what)
{
    if (extent_holds(survey->function, address))
        survey->marks[address - survey->function.start] |= what;
}

static void open_block(struct walker *walker, uint64_t address, const struct path *path)
{
    if (extent_holds(walker->survey.function, address) &&
        !(survey_marks(&walker->survey, address) & (SURVEY_BLOCK | SURVEY_INSTRUCTION)))
        array_push(&walker->open, (struct opening){address, *path});
    mark(&walker->survey, address, SURVEY_BLOCK);
}

static void open_switch(struct walker *walker, const struct instruction *jump, struct path *path)
{
    struct survey *survey = &walker->survey;
    struct jump_table table;
    address_list targets = {0};
    if (!jump_table_read(&table, &targets, path, jump, walker->code, survey->function))
        return;
    array_push(&survey->switches, (struct survey_switch){jump->address, table.address, targets});
    mark(survey, table.load, SURVEY_TABLE_PART);
    if (table.check)
        mark(survey, table.check, SURVEY_TABLE_PART);
    array_each (target, &targets)
        open_block(walker, *target, path);
}

/* Optimized code also copies rsp to rbp to point at a local, which the unwind tables give away. */
static bool sets_frame_pointer(struct code *code, const struct instruction *instruction)
{
    if (instruction->info.mnemonic != ZYDIS_MNEMONIC_MOV ||
        instruction_operand_gpr(&instruction->operands[0]) != GPR_RBP ||
        instruction_operand_gpr(&instruction->operands[1]) != GPR_RSP)
        return false;
    enum stack_frame frame = eh_frame_at(code->unwind_tables, instruction->flow.next);
    return frame == STACK_FRAME_RBP || frame == STACK_FRAME_UNKNOWN;
}

/* Open the blocks that `instruction` leads to. False if its own block goes on. */
static bool follow(struct walker *walker, const struct instruction *instruction, struct path *path)
{
    const struct flow *flow = &instruction->flow;
    switch (flow->kind) {
    case FLOW_CONDITIONAL: {
        struct path taken = *path;
        path_branch(&taken, instruction, true);
        open_block(walker, flow->target, &taken);
        path_branch(path, instruction, false);
        open_block(walker, flow->next, path);
        return true;
    }
    case FLOW_JUMP:
        open_block(walker, flow->target, path);
        return true;
    case FLOW_INDIRECT_JUMP:
        open_switch(walker, instruction, path);
        return true;
    case FLOW_CALL:
    case FLOW_INDIRECT_CALL:
        return flow->next >= walker->survey.function.end || !code_call_returns(walker->code, flow);
    default:
        return !flow_goes_on(flow);
    }
}

static void walk_block(struct walker *walker, uint64_t address, struct path *path)
{
    struct survey *survey = &walker->survey;
    struct instruction instruction;
    for (; extent_holds(survey->function, address); address = instruction.flow.next) {
        if (survey_marks(survey, address) & SURVEY_INSTRUCTION) {
            mark(survey, address, SURVEY_BLOCK);
            return;
        }
        if (!code_decode(walker->code, address, &instruction))
            return;
        mark(survey, address, SURVEY_INSTRUCTION);
        for (uint64_t at = address; at < instruction.flow.next; at++)
            mark(survey, at, SURVEY_CODE);
        survey->frame_pointer |= sets_frame_pointer(walker->code, &instruction);
        path_step(path, &instruction, walker->code->module);
        if (follow(walker, &instruction, path)) {
            mark(survey, address, SURVEY_LAST);
            return;
        }
    }
}

struct survey survey_function(struct code *code, struct extent function)
{
    struct walker walker = {code, {function, alloc_zeroed(function.end - function.start, 1)}};
    struct survey *survey = &walker.survey;
    survey->frame_pointer = eh_frame_at(code->unwind_tables, function.start) == STACK_FRAME_RBP;
    for (uint64_t at = function.start, padding; at < function.end; at += MAX(padding, 1)) {
        padding = 0;
        if (survey_marks(survey, at) & SURVEY_CODE)
            continue;
        if (at > function.start)
            padding = instruction_padding(module_bytes(code->module, at));
        if (!padding)
            open_block(&walker, at, &(struct path){0});
        while (walker.open.count) {
            struct opening next = walker.open.items[--walker.open.count];
            walk_block(&walker, next.address, &next.path);
        }
    }
    array_free(&walker.open);
    array_sort(survey->switches.items, survey->switches.count, sizeof *survey->switches.items);
    return *survey;
}

void survey_free(struct survey *survey)
{
    array_each (found, &survey->switches)
        array_free(&found->targets);
    array_free(&survey->switches);
    free(survey->marks);
}

const struct survey_switch *survey_find_switch(const struct survey *survey, uint64_t jump)
{
    const struct survey_switch *all = survey->switches.items;
    size_t rank = array_rank(all, survey->switches.count, sizeof *all, jump);
    return rank && all[rank - 1].jump == jump ? &all[rank - 1] : NULL;
}
