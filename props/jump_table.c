#include "props/jump_table.h"

#include "util/alloc.h"

/* With no bound on its index, a table ends before the next thing that the function refers to, or
 * at the first entry that is not one of the function's instructions. */
static uint32_t count_entries(const struct jump_table *table, struct code *code,
                              struct extent function)
{
    AUTO_FREE bool *starts = alloc_zeroed(function.end - function.start + 1, sizeof *starts);
    starts[function.end - function.start] = true; /* where Clang sends impossible cases */
    uint64_t limit = JUMP_TABLE_LIMIT;
    struct instruction instruction;
    for (uint64_t at = function.start; at < function.end && code_decode(code, at, &instruction);
         at = instruction.flow.next) {
        starts[at - function.start] = true;
        for (size_t i = 0; i < instruction.info.operand_count_visible; i++) {
            uint64_t named =
                instruction_named_address(&instruction, &instruction.operands[i], code->module);
            if (named > table->address)
                limit = MIN(limit, (named - table->address) / table->width);
        }
    }
    uint32_t count = 0;
    for (; count < limit; count++) {
        uint64_t offset = jump_table_entry(table, code->module, count) - function.start;
        if (offset > function.end - function.start || !starts[offset])
            break;
    }
    return count;
}

bool jump_table_read(struct jump_table *table, address_list *targets, struct path *path,
                     const struct instruction *jump, struct code *code, struct extent function)
{
    if (!path_table(path, jump, code->module, table))
        return false;
    /* A mask is no proof of a table's length: the compiler may know more. */
    if (!table->check) {
        uint32_t count = count_entries(table, code, function);
        table->count = table->count ? MIN(table->count, count) : count;
    }
    address_list found = {0};
    bool is_switch = false; /* and not a table of functions */
    for (size_t i = 0; i < table->count; i++) {
        uint64_t target = jump_table_entry(table, code->module, i);
        if (!module_is_code(code->module, target))
            break;
        is_switch |= target > function.start && target < function.end;
        is_switch |= table->check && functions_find(code->functions, target).start != target;
        if (target != function.end)
            array_push(&found, target);
    }
    array_sort(found.items, found.count, sizeof *found.items);
    for (size_t i = 0; is_switch && i < found.count; i++)
        if (!i || found.items[i] != found.items[i - 1])
            array_push(targets, found.items[i]);
    array_free(&found);
    return is_switch;
}
