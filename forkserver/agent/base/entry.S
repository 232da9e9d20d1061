/* entry.S: the ways from the agent back to the target and into the kernel. */
#include "forkserver/common/abi.h"

.macro function name
    .globl \name
\name:
.endm

    .text
/* void agent_resume(struct registers *, uint64_t address) */
function agent_resume
    mov %rsi, %gs:THREAD_RESUME
    mov %rdi, %rsp
.irp register, r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx
    pop %\register
.endr
    popq %gs:THREAD_RSP
    add $8, %rsp
/* A signal that came while the agent ran is delivered by stepping into the target. One that comes
 * from here on sets the trap flag itself. */
function agent_resume_tail
    cmpl $0, %gs:THREAD_PENDING
    je 1f
    orl $FLAG_TRAP, (%rsp)
1:  popfq
    mov %gs:THREAD_RSP, %rsp
function agent_resume_jump
    jmp *%gs:THREAD_RESUME

/* long agent_forward(const struct call *). A signal between the two labels moves on to the
 * restart, so that no call blocks while a signal waits. */
function agent_forward
    mov (%rdi), %rax
    mov 16(%rdi), %rsi
    mov 24(%rdi), %rdx
    mov 32(%rdi), %r10
    mov 40(%rdi), %r8
    mov 48(%rdi), %r9
    mov 8(%rdi), %rdi
function agent_forward_check
    cmpl $0, %gs:THREAD_PENDING
    jne agent_forward_restart
function agent_forward_call
    syscall
    ret
function agent_forward_restart
    mov $SYSCALL_RESTART, %rax
    ret

/* size_t sys_copy(void *to, const void *from, size_t size). A fault moves on to the second label. */
function sys_copy
    mov %rdx, %rcx
function sys_copy_move
    rep movsb
function sys_copy_done
    mov %rcx, %rax
    ret

/* void thread_switch(void (*function)(void)): calls it on the empty agent stack. */
function thread_switch
    mov %gs:THREAD_STACK, %rsp
    call *%rdi

/* void marks_return_through(uint64_t instruction, uint64_t mark). Each mark is a `ret` too. */
    .text
function marks_return_through
    push %rsi
    jmp *%rdi

    .section .text.marks, "ax"
.rept AGENT_MARK_COUNT
    ret
.endr
