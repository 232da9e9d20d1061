#include "fuzz/crash/references.h"

#include <elf.h>
#include <string.h>

#include "props/instruction.h"
#include "props/module.h"
#include "util/alloc.h"

/* No function that is looked for is larger, and many of a program's own are. */
#define CODE_LIMIT (16 * KIB)
#define TEXT_LIMIT 128
#define LEA_OPCODE 0x8d

/* What is collected of some code. */
enum interest {
    ALL_ADDRESSES,
    LAST_ADDRESSES, /* those after the last jump or call before its end */
    MOVED_NUMBERS,
    CALLEES,
};

static void add_operands(const struct instruction *instruction, const struct module *module,
                         enum interest interest, address_list *found)
{
    for (size_t i = 0; i < instruction->info.operand_count_visible; i++) {
        const ZydisDecodedOperand *operand = &instruction->operands[i];
        uint64_t value = 0;
        if (interest != MOVED_NUMBERS)
            value = instruction_named_address(instruction, operand, module);
        else if (instruction->info.mnemonic == ZYDIS_MNEMONIC_MOV &&
                 operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            value = operand->imm.value.u;
        if (value)
            array_push(found, value);
    }
}

static void collect(const struct stack *stack, struct extent code, enum interest interest,
                    address_list *found)
{
    size_t size = code.end - code.start;
    const struct mapping *mapping = layout_find(&stack->layout, code.start);
    if (!size || size > CODE_LIMIT || !mapping || !mapping->module)
        return;
    AUTO_FREE uint8_t *bytes = alloc_zeroed(size, 1);
    stack_read(stack, code.start, bytes, size);
    struct instruction instruction;
    for (uint64_t pc = code.start; pc < code.end; pc = instruction.flow.next) {
        struct bytes rest = {bytes + (pc - code.start), code.end - pc};
        if (!instruction_decode(&instruction, rest, pc))
            return;
        if (interest == CALLEES && instruction.flow.kind == FLOW_CALL)
            array_push(found, instruction.flow.target);
        else if (interest != CALLEES && instruction.flow.kind == FLOW_NEXT)
            add_operands(&instruction, mapping->module, interest, found);
        else if (interest == LAST_ADDRESSES && instruction.flow.next < code.end)
            found->count = 0;
    }
}

void references_list(const struct stack *stack, struct extent code, address_list *addresses)
{
    collect(stack, code, ALL_ADDRESSES, addresses);
}

void references_list_callees(const struct stack *stack, struct extent code, address_list *addresses)
{
    collect(stack, code, CALLEES, addresses);
}

bool references_number(const struct stack *stack, const struct frame *frame, uint64_t wanted)
{
    address_list numbers = {0};
    collect(stack, stack_function(stack, frame), MOVED_NUMBERS, &numbers);
    bool found = false;
    array_each (number, &numbers)
        found |= *number == wanted;
    array_free(&numbers);
    return found;
}

static bool is_text_at(const struct stack *stack, uint64_t address, struct bytes text)
{
    uint8_t found[TEXT_LIMIT];
    return text.size <= sizeof found && stack_read(stack, address, found, text.size) == text.size &&
           memcmp(found, text.data, text.size) == 0;
}

/* Rust's formats begin with a length or, in older versions, with a pointer to their first part. */
static bool leads_to(const struct stack *stack, uint64_t address, struct bytes text)
{
    return layout_find(&stack->layout, address) &&
           (is_text_at(stack, address, text) || is_text_at(stack, address + 1, text) ||
            is_text_at(stack, stack_word(stack, address), text));
}

bool references_text(const struct stack *stack, const struct frame *frame, struct bytes text)
{
    address_list addresses = {0};
    collect(stack, stack_function(stack, frame), ALL_ADDRESSES, &addresses);
    bool found = false;
    array_each (address, &addresses)
        found = found || leads_to(stack, *address, text);
    array_free(&addresses);
    return found;
}

bool references_argument(const struct stack *stack, const struct frame *frame, struct bytes text)
{
    address_list addresses = {0};
    if (frame->module)
        collect(stack, (struct extent){stack_function(stack, frame).start, frame->pc},
                LAST_ADDRESSES, &addresses);
    bool found = false;
    array_each (address, &addresses)
        found = found || is_text_at(stack, *address, text);
    array_free(&addresses);
    return found;
}

uint64_t references_find_text(const struct module *module, struct bytes text)
{
    array_each (segment, &module->segments) {
        struct bytes all = segment->bytes;
        const uint8_t *at = all.size ? memmem(all.data, all.size, text.data, text.size) : NULL;
        if (at)
            return segment->start + (uint64_t)(at - all.data);
    }
    return 0;
}

/* Where the loaded module will have a pointer to `address`, or 0. */
static uint64_t find_pointer(const struct module *module, uint64_t address)
{
    const uint64_t relocation[] = {R_X86_64_RELATIVE, address};
    uint64_t at = references_find_text(
        module, (struct bytes){(const uint8_t *)relocation, sizeof relocation});
    uint64_t slot;
    if (at && module_read(module, at - sizeof slot, &slot, sizeof slot))
        return slot;
    return references_find_text(module, (struct bytes){(const uint8_t *)&address, sizeof address});
}

/* The first `lea` of `address`, or `mov` of it as a constant, or 0. */
static uint64_t find_load(const struct module *module, uint64_t address)
{
    array_each (segment, &module->segments) {
        const uint8_t *code = segment->bytes.data;
        int32_t value;
        for (size_t i = 2; segment->executable && i + sizeof value <= segment->bytes.size; i++) {
            memcpy(&value, code + i, sizeof value);
            uint64_t next = segment->start + i + sizeof value;
            if (code[i - 2] == LEA_OPCODE && next + (uint64_t)value == address)
                return segment->start + i;
            if (module->fixed_address && (uint64_t)value == address)
                return segment->start + i;
        }
    }
    return 0;
}

uint64_t references_find_user(const struct module *module, struct bytes text)
{
    uint64_t address = references_find_text(module, text);
    if (!address)
        return 0;
    uint64_t pointer = find_pointer(module, address);
    if (pointer)
        return find_load(module, pointer);
    return find_load(module, address) ?: find_load(module, address - 1);
}
