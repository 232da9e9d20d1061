/* parcel.h: a message on a Unix socket that carries one descriptor. Freestanding. */
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

struct parcel {
    struct msghdr header;
    struct iovec part;
    struct {
        size_t length;
        int level, type, fd;
    } control;
    size_t label;
};

/* One that is to lie at `address`, which may be in another process. The message is the first `size`
 * bytes of the label. */
static inline struct parcel parcel_at(uintptr_t address, size_t size, int fd)
{
    return (struct parcel){
        .header = {.msg_iov = (void *)(address + offsetof(struct parcel, part)),
                   .msg_iovlen = 1,
                   .msg_control = (void *)(address + offsetof(struct parcel, control)),
                   .msg_controllen = CMSG_SPACE(sizeof fd)},
        .part = {(void *)(address + offsetof(struct parcel, label)), size},
        .control = {CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS, fd},
    };
}
