/* clone.S: the system calls that change stacks under their caller. */
#include <asm/unistd.h>

    .text
    .globl signals_restorer
signals_restorer:
    mov $__NR_rt_sigreturn, %eax
    syscall

/* long children_clone_raw(flags, stack, parent_tid, child_tid, tls, struct thread *child) */
    .globl children_clone_raw
children_clone_raw:
    mov %rcx, %r10
    mov $__NR_clone, %eax
    syscall
    test %eax, %eax
    jz 1f
    ret
1:  mov %r9, %rdi
    call children_begin_borrower
