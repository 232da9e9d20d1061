/* gate.S: from translated code into C and back. See struct gate. */
#include "soft/slots.h"

    .text
    .globl runtime_gate
runtime_gate:
    mov %rsp, %gs:THREAD_RSP
    mov %gs:THREAD_STACK, %rsp
    pushfq
    testl $FLAG_ALIGNMENT, (%rsp)
    jz 1f
    push $0
    popfq
1:
    push $0
    pushq %gs:THREAD_RSP
    pushq %gs:SLOT_SPILL
.irp register, rax, rdx, rbx, rbp, rsi, rdi, r15, r14, r13, r12, r11, r10, r9, r8
    push %\register
.endr
    cld
    mov %rsp, %rdi
    mov %rcx, %rsi
    call runtime_enter
    mov %rsp, %rdi
    mov %rax, %rsi
    jmp agent_resume
