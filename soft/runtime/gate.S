/* gate.S: from translated code into C and back. See struct gate. */
#include "forkserver/agent/base/save_registers.inc"
#include "soft/slots.h"

    .text
    .globl runtime_gate
runtime_gate:
    save_registers $0, %gs:SLOT_SPILL
    mov %rsp, %rdi
    mov %rcx, %rsi
    call runtime_enter
    mov %rsp, %rdi
    mov %rax, %rsi
    jmp agent_resume
