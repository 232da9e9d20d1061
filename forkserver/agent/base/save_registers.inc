/* save_registers.inc: the way from the target's code into the agent. */
#include "forkserver/common/abi.h"

/* Move to the agent's stack, and push a struct registers with these values for rip and rcx. */
.macro save_registers rip, count
    mov %rsp, %gs:THREAD_RSP
    mov %gs:THREAD_STACK, %rsp
    pushfq
    testl $FLAG_ALIGNMENT, (%rsp)
    jz 1f
    push $0
    popfq
1:  pushq \rip
    pushq %gs:THREAD_RSP
    pushq \count
.irp register, rax, rdx, rbx, rbp, rsi, rdi, r15, r14, r13, r12, r11, r10, r9, r8
    push %\register
.endr
    cld
.endm
