/* start.S: the first instructions of the image that is put into the target. No entry touches
 * the target's stack. */
#include "forkserver/agent/base/save_registers.inc"

/* The fuzzer starts each thread of the snapshot here, with the first arguments of server_main(). */
    .section .text.entry, "ax"
    .globl agent_entry
agent_entry:
    lea first_stack_end(%rip), %rsp
    lea soft_runtime(%rip), %rcx
    cld
    call server_main

/* The kernel starts the stub here. */
    .globl agent_program_entry
agent_program_entry:
    mov %rsp, %rdi
    lea first_stack_end(%rip), %rsp
    lea soft_runtime(%rip), %rsi
    call program_main

/* Native code comes here for a system call, with the address after it in %rcx. */
    .org AGENT_GATE - AGENT_BASE
    save_registers %rcx, %rcx
    mov %rsp, %rdi
    call traps_enter

    .bss
    .balign 16
    .skip 32768
first_stack_end:
