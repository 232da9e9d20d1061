/* entry.S: the ways into and out of the agent. */
#include "forkserver/common/abi.h"
#include <asm/unistd.h>

.macro function name
    .globl \name
\name:
.endm

    .section .text.entry, "ax"
/* The fuzzer starts the original here, with the channel's descriptor in %edi. The target's stack
 * stays untouched. */
function agent_entry
    lea first_stack_end(%rip), %rsp
    cld
    call server_main

    .bss
    .balign 16
    .skip 32768
first_stack_end:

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

function signals_restorer
    mov $__NR_rt_sigreturn, %eax
    syscall

/* long threads_clone_raw(flags, stack, parent_tid, child_tid, tls, struct thread *child) */
function threads_clone_raw
    mov %rcx, %r10
    mov $__NR_clone, %eax
    syscall
    test %eax, %eax
    jz 1f
    ret
1:  mov %r9, %rdi
    call threads_begin

/* void threads_exit_raw(int status, bool *in_use): gives up the stack, then the thread. */
function threads_exit_raw
    movb $0, (%rsi)
    mov $__NR_exit, %eax
    syscall

/* void threads_switch(void (*function)(void)): calls it on the empty agent stack. */
function threads_switch
    mov %gs:THREAD_STACK, %rsp
    call *%rdi
