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
