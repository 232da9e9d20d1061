#include "forkserver/sandbox/descriptor.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

int descriptor_send(int socket, const void *message, size_t size, int fd)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fd)] = {0};
    struct msghdr header = {.msg_iov = &(struct iovec){(void *)message, size}, .msg_iovlen = 1};
    if (fd >= 0) {
        header.msg_control = control;
        header.msg_controllen = sizeof control;
        struct cmsghdr *part = CMSG_FIRSTHDR(&header);
        *part = (struct cmsghdr){CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
        memcpy(CMSG_DATA(part), &fd, sizeof fd);
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &header, MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

int descriptor_receive(int socket, void *message, size_t size, int *fd, pid_t *sender)
{
    _Alignas(
        struct cmsghdr) char control[CMSG_SPACE(sizeof *fd) + CMSG_SPACE(sizeof(struct ucred))];
    struct msghdr header = {
        .msg_iov = &(struct iovec){message, size},
        .msg_iovlen = 1,
        .msg_control = control,
        .msg_controllen = sizeof control,
    };
    *fd = -1;
    ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &header, MSG_CMSG_CLOEXEC));
    if (got != (ssize_t)size)
        return got < 0 ? -errno : -EPIPE;
    for (struct cmsghdr *part = CMSG_FIRSTHDR(&header); part; part = CMSG_NXTHDR(&header, part))
        if (part->cmsg_type == SCM_RIGHTS)
            memcpy(fd, CMSG_DATA(part), sizeof *fd);
        else if (part->cmsg_type == SCM_CREDENTIALS)
            memcpy(sender, CMSG_DATA(part), sizeof *sender);
    return 0;
}
