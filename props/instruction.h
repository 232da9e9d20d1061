/* instruction.h: decodes x86-64 instructions with Zydis, and says where control goes after each.
 * Addresses are in whichever space the caller uses. */
#pragma once
#include <Zydis/Zydis.h>

#include "props/module.h"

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

/* Whether this is a PLT jump, which is no edge. `module` may be NULL; `bias` is the flow's
 * addresses minus the module's. */
static inline bool flow_is_plt_jump(const struct flow *flow, const struct module *module,
                                    uint64_t bias)
{
    return flow->kind == FLOW_INDIRECT_JUMP && flow->slot && module &&
           module_is_plt_slot(module, flow->slot - bias);
}

/* The instruction in Intel syntax. The caller frees it. */
char *instruction_text(const struct instruction *instruction);
