#include "props/instruction.h"

#include "util/alloc.h"

static ZydisDecoder long_mode_decoder(void)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return decoder;
}

static enum flow_kind classify(const ZydisDecodedInstruction *info)
{
    if (info->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
        return FLOW_FAR;
    bool direct = info->raw.imm[0].is_relative;
    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
        return direct ? FLOW_JUMP : FLOW_INDIRECT_JUMP;
    case ZYDIS_MNEMONIC_CALL:
        return direct ? FLOW_CALL : FLOW_INDIRECT_CALL;
    case ZYDIS_MNEMONIC_RET:
        return FLOW_RETURN;
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_INT:
        return FLOW_SYSCALL;
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
        return FLOW_FAR;
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3:
        return FLOW_TRAP;
    case ZYDIS_MNEMONIC_XBEGIN:
        return FLOW_NEXT;
    default:
        return direct ? FLOW_CONDITIONAL : FLOW_NEXT;
    }
}

static bool is_rip_relative(const ZydisDecodedInstruction *info)
{
    return info->raw.modrm.mod == 0 && info->raw.modrm.rm == 5 && info->address_width == 64 &&
           !(info->attributes & (ZYDIS_ATTRIB_HAS_SEGMENT_FS | ZYDIS_ATTRIB_HAS_SEGMENT_GS));
}

static struct flow flow_of(const ZydisDecodedInstruction *info, uint64_t address)
{
    struct flow flow = {.kind = classify(info), .next = address + info->length};
    if (flow.kind == FLOW_CONDITIONAL || flow.kind == FLOW_JUMP || flow.kind == FLOW_CALL)
        flow.target = flow.next + info->raw.imm[0].value.u;
    if ((flow.kind == FLOW_INDIRECT_JUMP || flow.kind == FLOW_INDIRECT_CALL) &&
        is_rip_relative(info))
        flow.slot = flow.next + (uint64_t)info->raw.disp.value;
    return flow;
}

bool instruction_decode(struct instruction *instruction, struct bytes code, uint64_t address)
{
    ZydisDecoder decoder = long_mode_decoder();
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code.data, code.size, &instruction->info,
                                           instruction->operands)))
        return false;
    instruction->address = address;
    instruction->flow = flow_of(&instruction->info, address);
    return true;
}

bool instruction_flow(struct flow *flow, struct bytes code, uint64_t address)
{
    ZydisDecoder decoder = long_mode_decoder();
    ZydisDecodedInstruction info;
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, code.data, code.size, &info)))
        return false;
    *flow = flow_of(&info, address);
    return true;
}

size_t instruction_padding(struct bytes code)
{
    if (code.data[0] == 0xcc || (!code.data[0] && (code.size == 1 || !code.data[1])))
        return code.data[0] || code.size == 1 ? 1 : 2;
    if (code.data[0] != 0x90 && code.data[0] != 0x66 && code.data[0] != 0x0f)
        return 0;
    ZydisDecoder decoder = long_mode_decoder();
    ZydisDecodedInstruction info;
    bool valid =
        ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code.data, code.size, &info));
    return valid && info.mnemonic == ZYDIS_MNEMONIC_NOP ? info.length : 0;
}

int instruction_gpr(ZydisRegister part)
{
    if (part >= ZYDIS_REGISTER_RAX && part <= ZYDIS_REGISTER_R15)
        return (int)(part - ZYDIS_REGISTER_RAX);
    if (part < ZYDIS_REGISTER_AL || part > ZYDIS_REGISTER_R15D)
        return -1;
    return instruction_gpr(ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part));
}

int instruction_operand_gpr(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? instruction_gpr(operand->reg.value) : -1;
}

uint32_t instruction_changed_gprs(const struct instruction *instruction)
{
    enum {
        CALLER_SAVED = 0x0fc7
    }; /* rax, rcx, rdx, rsi, rdi and r8 to r11 */
    if (instruction->info.mnemonic == ZYDIS_MNEMONIC_CALL)
        return CALLER_SAVED;
    uint32_t changed = 0;
    for (size_t i = 0; i < instruction->info.operand_count; i++) {
        const ZydisDecodedOperand *operand = &instruction->operands[i];
        int gpr = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE
                      ? instruction_operand_gpr(operand)
                      : -1;
        changed |= gpr < 0 ? 0 : 1U << gpr;
    }
    return changed;
}

bool instruction_changes_flags(const struct instruction *instruction)
{
    const ZydisAccessedFlags *flags = instruction->info.cpu_flags;
    return instruction->info.mnemonic == ZYDIS_MNEMONIC_CALL ||
           (flags && (flags->modified | flags->set_0 | flags->set_1 | flags->undefined) &
                         (ZYDIS_CPUFLAG_CF | ZYDIS_CPUFLAG_ZF | ZYDIS_CPUFLAG_SF));
}

uint64_t instruction_named_address(const struct instruction *instruction,
                                   const ZydisDecodedOperand *operand, const struct module *module)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return module->fixed_address && !operand->imm.is_relative ? operand->imm.value.u : 0;
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.segment == ZYDIS_REGISTER_FS ||
        operand->mem.segment == ZYDIS_REGISTER_GS)
        return 0;
    if (operand->mem.base == ZYDIS_REGISTER_RIP)
        return instruction->flow.next + (uint64_t)operand->mem.disp.value;
    return module->fixed_address ? (uint64_t)operand->mem.disp.value : 0;
}

char *instruction_text(const struct instruction *instruction)
{
    ZydisFormatter formatter;
    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                              ZYDIS_PADDING_DISABLED);
    char text[256] = "";
    ZydisFormatterFormatInstruction(&formatter, &instruction->info, instruction->operands,
                                    instruction->info.operand_count_visible, text, sizeof text,
                                    instruction->address, NULL);
    return alloc_format("%s", text);
}
