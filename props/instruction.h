/* instruction.h: decodes x86-64 instructions with Zydis, and says where control goes after each.
 * Addresses are in whichever space the caller uses. */
#pragma once
#include <Zydis/Zydis.h>

#include "props/symbols.h"

enum flow_kind {
    FLOW_NEXT,        /* no branch; also xbegin, xend and xabort */
    FLOW_CONDITIONAL, /* Jcc, JrCXZ or LOOP */
    FLOW_JUMP,
    FLOW_CALL,
    FLOW_INDIRECT_JUMP, /* near, as are the next two */
    FLOW_INDIRECT_CALL,
    FLOW_RETURN,
    FLOW_SYSCALL, /* syscall, sysenter or int n */
    FLOW_FAR,     /* a far jump, call or return, or iret */
    FLOW_TRAP,    /* ud0, ud1, ud2, hlt, int1 or int3: always raises a signal */
};

struct flow {
    enum flow_kind kind;
    uint64_t next;   /* the address after the instruction */
    uint64_t target; /* of a conditional branch, direct jump or direct call; else 0 */
    uint64_t slot;   /* of `jmp *slot(%rip)` or `call *slot(%rip)`; else 0 */
};

struct instruction {
    uint64_t address;
    struct flow flow;
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT]; /* hidden ones included */
};

/* Decode the instruction at the start of `code`, which lies at `address`. False if it is invalid or
 * cut short. */
bool instruction_decode(struct instruction *instruction, struct bytes code, uint64_t address);

/* The same for its flow alone, which is faster. */
bool instruction_flow(struct flow *flow, struct bytes code, uint64_t address);

/* Whether the next instruction may run after this one. */
static inline bool flow_goes_on(const struct flow *flow)
{
    return flow->kind != FLOW_JUMP && flow->kind != FLOW_INDIRECT_JUMP &&
           flow->kind != FLOW_RETURN && flow->kind != FLOW_FAR && flow->kind != FLOW_TRAP;
}

/* Whether this is a PLT jump, which is no edge. `module` may be NULL; `bias` is the flow's
 * addresses minus the module's. */
static inline bool flow_is_plt_jump(const struct flow *flow, const struct module *module,
                                    uint64_t bias)
{
    return flow->kind == FLOW_INDIRECT_JUMP && flow->slot && module &&
           symbols_is_plt_slot(module, flow->slot - bias);
}

/* The length of the filler at the start of `code`: a nop, an int3 or zeros. 0 for anything else. */
size_t instruction_padding(struct bytes code);

/* The general registers are numbered as in their encoding, from rax to r15. */
enum {
    GPR_RAX,
    GPR_RCX,
    GPR_RDX,
    GPR_RBX,
    GPR_RSP,
    GPR_RBP,
    GPR_RSI,
    GPR_RDI,
    GPR_COUNT = 16
};

/* The number of the general register that holds `part`, or -1. */
int instruction_gpr(ZydisRegister part);
/* The same for an operand: -1 unless it is a general register. */
int instruction_operand_gpr(const ZydisDecodedOperand *operand);

/* A bit for each general register that the instruction may change; for a call, that the callee may
 * change. */
uint32_t instruction_changed_gprs(const struct instruction *instruction);

/* Whether it changes a flag that a conditional branch can test. */
bool instruction_changes_flags(const struct instruction *instruction);

/* The address that an operand names outright: RIP-relative, or, in a fixed-address module, as a
 * displacement or an immediate. 0 if there is none. It may lie outside the module. */
uint64_t instruction_named_address(const struct instruction *instruction,
                                   const ZydisDecodedOperand *operand, const struct module *module);

/* The instruction in Intel syntax. The caller frees it. */
char *instruction_text(const struct instruction *instruction);
