/* syscall_buffers.h: the memory of variable length that a system call fills or takes. Freestanding.
 */
#pragma once
#include "forkserver/common/syscall_table.h"

enum buffer_form {
    BUFFER_NONE,
    BUFFER_BYTES,   /* an address and a length */
    BUFFER_VECTOR,  /* the address of some struct iovec, and their number */
    BUFFER_MESSAGE, /* the address of a struct msghdr */
};

/* The call's result says how many of the bytes were used. */
struct syscall_buffer {
    enum buffer_form form;
    bool is_written; /* by the kernel */
    uint64_t address, length;
};

static inline struct syscall_buffer syscall_buffer(const struct call *call)
{
    enum buffer_form form = BUFFER_BYTES;
    bool is_written = true;
    size_t place = 1;
    switch (call->number) {
    case SYS_write:
    case SYS_pwrite64:
    case SYS_sendto:
        is_written = false;
        break;
    case SYS_read:
    case SYS_pread64:
    case SYS_recvfrom:
    case SYS_readlink:
    case SYS_getdents:
    case SYS_getdents64:
        break;
    case SYS_getcwd:
    case SYS_getrandom:
        place = 0;
        break;
    case SYS_readlinkat:
        place = 2;
        break;
    case SYS_writev:
    case SYS_pwritev:
    case SYS_pwritev2:
        is_written = false;
        __attribute__((fallthrough));
    case SYS_readv:
    case SYS_preadv:
    case SYS_preadv2:
        form = BUFFER_VECTOR;
        break;
    case SYS_sendmsg:
    case SYS_recvmsg:
        is_written = call->number == SYS_recvmsg;
        form = BUFFER_MESSAGE;
        break;
    default:
        form = BUFFER_NONE;
    }
    return (struct syscall_buffer){form, is_written, (uint64_t)call->argument[place],
                                   (uint64_t)call->argument[place + 1]};
}
