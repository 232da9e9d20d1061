/* clone.S: the system calls that change stacks under their caller. */
#include <asm/unistd.h>

    .text
    .globl signals_restorer
signals_restorer:
    mov $__NR_rt_sigreturn, %eax
    syscall

/* long threads_clone_raw(flags, stack, parent_tid, child_tid, tls, struct thread *child) */
    .globl threads_clone_raw
threads_clone_raw:
    mov %rcx, %r10
    mov $__NR_clone, %eax
    syscall
    test %eax, %eax
    jz 1f
    ret
1:  mov %r9, %rdi
    call threads_begin

/* void threads_exit_raw(int status, bool *in_use): gives up the stack, then the thread. */
    .globl threads_exit_raw
threads_exit_raw:
    movb $0, (%rsi)
    mov $__NR_exit, %eax
    syscall
