#include "props/tokens.h"

#include <string.h>
#include <xxhash.h>

#define JOINED_INSTRUCTIONS 24 /* how far a comparison in pieces is followed */

/* At most one is set. */
struct constant {
    uint64_t number, address;
};

struct scan {
    struct tokens *tokens;
    struct code *code;
    struct constant gprs[GPR_COUNT]; /* what the block has put into them so far */
};

static void add_token(struct tokens *tokens, const void *data, size_t size)
{
    struct token_text token = {.size = (uint8_t)MIN(size, TOKEN_LIMIT)};
    if (size < 2 || (*table_slot(&tokens->seen, XXH3_64bits(data, token.size)))++)
        return;
    memcpy(token.data, data, token.size);
    array_push(&tokens->found, token);
}

static struct constant constant_of(const struct scan *scan, const ZydisDecodedOperand *operand)
{
    int gpr = instruction_operand_gpr(operand);
    if (gpr >= 0)
        return scan->gprs[gpr];
    const struct module *module = scan->code->module;
    uint64_t value = operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? operand->imm.value.u : 0;
    return module->fixed_address && module_segment(module, value)
               ? (struct constant){.address = value}
               : (struct constant){.number = value};
}

/* The constant that the instruction puts into its first operand, if any. */
static struct constant result_of(const struct scan *scan, const struct instruction *instruction)
{
    const ZydisDecodedOperand *source = &instruction->operands[1];
    if (instruction->info.mnemonic == ZYDIS_MNEMONIC_LEA && source->mem.base == ZYDIS_REGISTER_RIP)
        return (struct constant){
            .address = instruction_named_address(instruction, source, scan->code->module)};
    return instruction->info.mnemonic == ZYDIS_MNEMONIC_MOV ? constant_of(scan, source)
                                                            : (struct constant){0};
}

static void follow_constants(struct scan *scan, const struct instruction *instruction)
{
    struct constant result = result_of(scan, instruction);
    for (uint32_t left = instruction_changed_gprs(instruction); left; left &= left - 1)
        scan->gprs[__builtin_ctz(left)] = result;
}

/* A register is often wider than the field that was loaded into it, so there only the bytes that
 * matter are kept. False for small numbers, bits and masks, which mutation reaches anyway. */
static bool add_number(struct scan *scan, uint64_t number, const ZydisDecodedOperand *other)
{
    unsigned spare = 64 - MIN(other->size, 64);
    int64_t value = (int64_t)(number << spare) >> spare;
    uint64_t bits = number << spare >> spare;
    if ((value >= -UINT8_MAX && value <= UINT8_MAX) || !(bits & (bits - 1)) || !(bits & (bits + 1)))
        return false;
    size_t needed = bits <= UINT16_MAX ? 2 : bits <= UINT32_MAX || value == (int32_t)value ? 4 : 8;
    add_token(scan->tokens, &bits,
              other->type == ZYDIS_OPERAND_TYPE_MEMORY ? (64 - spare) / 8 : needed);
    return true;
}

/* Memory that is compared piece by piece. */
struct pieces {
    ZydisDecodedOperandMem start;
    uint8_t data[TOKEN_LIMIT];
    size_t size;
};

/* Add the constant of `compare`, if it is held against the next piece, which may overlap. */
static bool add_piece(struct pieces *pieces, const struct scan *scan,
                      const struct instruction *compare)
{
    const ZydisDecodedOperand *memory = &compare->operands[0];
    uint64_t number = constant_of(scan, &compare->operands[1]).number;
    if (memory->type != ZYDIS_OPERAND_TYPE_MEMORY || memory->mem.base != pieces->start.base ||
        memory->mem.index != pieces->start.index || !number)
        return false;
    uint64_t offset = (uint64_t)memory->mem.disp.value - (uint64_t)pieces->start.disp.value;
    size_t width = memory->size / 8;
    if (offset > pieces->size || offset + width <= pieces->size || offset + width > TOKEN_LIMIT)
        return false;
    memcpy(pieces->data + offset, &number, width);
    pieces->size = offset + width;
    return true;
}

static bool loads_number(const struct instruction *instruction)
{
    return instruction->info.mnemonic == ZYDIS_MNEMONIC_MOV &&
           instruction->operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
}

/* An inlined memcmp starts with its widest piece, and goes on to the next when one is equal. */
static void join_pieces(struct scan scan, const struct instruction *first)
{
    const ZydisDecodedOperand *memory = &first->operands[0];
    if (memory->type != ZYDIS_OPERAND_TYPE_MEMORY || memory->mem.base == ZYDIS_REGISTER_RIP)
        return;
    struct pieces pieces = {memory->mem};
    if (!add_piece(&pieces, &scan, first))
        return;
    struct instruction next;
    uint64_t address = first->flow.next;
    for (int i = 0; i < JOINED_INSTRUCTIONS && code_decode(scan.code, address, &next); i++) {
        ZydisMnemonic mnemonic = next.info.mnemonic;
        bool goes_on = mnemonic == ZYDIS_MNEMONIC_JZ || mnemonic == ZYDIS_MNEMONIC_JNZ ||
                       (mnemonic == ZYDIS_MNEMONIC_CMP && add_piece(&pieces, &scan, &next)) ||
                       loads_number(&next);
        if (!goes_on)
            break;
        follow_constants(&scan, &next);
        address = mnemonic == ZYDIS_MNEMONIC_JZ ? next.flow.target : next.flow.next;
    }
    if (pieces.size > memory->size / 8U)
        add_token(scan.tokens, pieces.data, pieces.size);
}

/* `size` bytes of read-only data, or if `size` is 0 the string there. */
static void add_data(struct scan *scan, uint64_t address, uint64_t size)
{
    const struct module *module = scan->code->module;
    struct bytes bytes = module_bytes(module, address);
    if (!address || !bytes.size || module_segment(module, address)->writable ||
        !functions_is_data(scan->code->functions, address))
        return;
    size_t most = MIN(bytes.size, TOKEN_LIMIT);
    add_token(scan->tokens, bytes.data,
              size ? MIN(size, most) : strnlen((const char *)bytes.data, most));
}

static bool is_word(const char *text)
{
    size_t length = text ? strnlen(text, TOKEN_LIMIT + 1) : 0;
    for (size_t i = 0; i < length; i++)
        if (text[i] < ' ' || text[i] > '~' || text[i] == '%')
            return false;
    return length && length <= TOKEN_LIMIT;
}

static bool replaces_result(const struct instruction *instruction)
{
    const ZydisDecodedOperand *operands = instruction->operands;
    return instruction_operand_gpr(&operands[0]) == GPR_RAX &&
           operands[0].actions == ZYDIS_OPERAND_ACTION_WRITE &&
           instruction_operand_gpr(&operands[1]) != GPR_RAX;
}

/* Whether the code after a call soon tests its result against zero. */
static bool tests_result(const struct scan *scan, uint64_t address)
{
    struct instruction next;
    for (int i = 0; i < 4 && code_decode(scan->code, address, &next); i++) {
        if (next.info.mnemonic == ZYDIS_MNEMONIC_TEST || next.info.mnemonic == ZYDIS_MNEMONIC_CMP)
            return instruction_operand_gpr(next.operands) == GPR_RAX;
        if (next.flow.kind != FLOW_NEXT || replaces_result(&next))
            break;
        address = next.flow.next;
    }
    return false;
}

static bool compares(const char *name)
{
    static const char *const parts[] = {"cmp",    "compare", "equal", "strstr", "casestr",
                                        "prefix", "suffix",  "find",  "match",  "_with"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strcasestr(name, parts[i]))
            return true;
    return false;
}

/* An imported function is known by its name. Any other is taken to compare if it is given a short
 * text and its result is tested. */
static void scan_call(struct scan *scan, const struct flow *flow)
{
    const char *name = code_callee(scan->code, flow).name;
    bool named = name && *name;
    bool by_length = named && (strstr(name, "memcmp") || strstr(name, "bcmp"));
    for (int gpr = GPR_RSI; gpr <= GPR_RDI; gpr++) {
        uint64_t address = scan->gprs[gpr].address;
        if (address && (named ? compares(name)
                              : is_word(module_string(scan->code->module, address)) &&
                                    tests_result(scan, flow->next)))
            add_data(scan, address, by_length ? scan->gprs[GPR_RDX].number : 0);
    }
    if (named && !strcmp(name, "memmem"))
        add_data(scan, scan->gprs[GPR_RDX].address, scan->gprs[GPR_RCX].number);
}

static void scan_instruction(struct scan *scan, const struct instruction *instruction, bool tested)
{
    const ZydisDecodedOperand *operands = instruction->operands;
    switch (instruction->info.mnemonic) {
    case ZYDIS_MNEMONIC_XOR: /* the parts of an inlined memcmp */
    case ZYDIS_MNEMONIC_SUB:
        if (!tested || instruction_operand_gpr(operands) == GPR_RSP ||
            instruction_operand_gpr(operands) < 0 ||
            instruction_operand_gpr(operands) == instruction_operand_gpr(operands + 1))
            break;
        __attribute__((fallthrough));
    case ZYDIS_MNEMONIC_CMP:
        if (add_number(scan, constant_of(scan, &operands[1]).number, &operands[0]))
            join_pieces(*scan, instruction);
        add_number(scan, constant_of(scan, &operands[0]).number, &operands[1]);
        break;
    case ZYDIS_MNEMONIC_CMPSB:
        add_data(scan, scan->gprs[GPR_RDI].address, scan->gprs[GPR_RCX].number);
        add_data(scan, scan->gprs[GPR_RSI].address, scan->gprs[GPR_RCX].number);
        break;
    case ZYDIS_MNEMONIC_PCMPEQB:
    case ZYDIS_MNEMONIC_VPCMPEQB: {
        const ZydisDecodedOperand *last = &operands[instruction->info.operand_count_visible - 1];
        add_data(scan, instruction_named_address(instruction, last, scan->code->module),
                 last->size / 8);
        break;
    }
    case ZYDIS_MNEMONIC_CALL:
    case ZYDIS_MNEMONIC_JMP:
        scan_call(scan, &instruction->flow);
        break;
    default:
        break;
    }
}

void tokens_scan(struct tokens *tokens, struct code *code, const struct block *block)
{
    struct scan scan = {tokens, code};
    struct instruction instruction;
    for (uint64_t at = block->start;
         at < block->start + block->size && code_decode(code, at, &instruction);
         at = instruction.flow.next) {
        scan_instruction(&scan, &instruction, block->ending == FLOW_CONDITIONAL);
        follow_constants(&scan, &instruction);
    }
}

void tokens_free(struct tokens *tokens)
{
    array_free(&tokens->found);
    table_free(&tokens->seen);
}
