/* start.S: the first instructions of the image that is put into the target. The fuzzer starts the
 * snapshot process here, with the channel's descriptor in %edi. The target's stack stays untouched. */
    .section .text.entry, "ax"
    .globl agent_entry
agent_entry:
    lea first_stack_end(%rip), %rsp
    lea soft_runtime(%rip), %rsi
    cld
    call server_main

    .bss
    .balign 16
    .skip 32768
first_stack_end:
