/* reach.c: tries one way to another process, and prints "done" or the name of the error.
 *
 *     reach WAY [PATH]        as a client of PATH
 *     reach WAY PATH own      the same, after making the FIFO or the listener at PATH itself */
#define _GNU_SOURCE 1
#include <errno.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <mqueue.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#define I386_SOCKET 359

static long write_to_fifo(const char *path, bool own)
{
    if (own && (mkfifo(path, 0600) || open(path, O_RDONLY | O_NONBLOCK) < 0))
        return -1;
    int fd = open(path, O_WRONLY | O_NONBLOCK);
    return fd < 0 ? fd : write(fd, "x", 1);
}

static long call_socket(const char *way, const char *path, bool own)
{
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    const struct sockaddr *to = (struct sockaddr *)&address;
    int type = strcmp(way, "connect") == 0 ? SOCK_STREAM : SOCK_DGRAM;
    if (own) {
        int listener = socket(AF_UNIX, type, 0);
        if (listener < 0 || bind(listener, to, sizeof address))
            return -1;
        listen(listener, 1);
    }
    int ends[2];
    if (type == SOCK_STREAM) {
        int fd = socket(AF_UNIX, type, 0);
        return fd < 0 ? fd : connect(fd, to, sizeof address);
    }
    if (socketpair(AF_UNIX, type, 0, ends))
        return -1;
    struct mmsghdr message = {{&address, sizeof address, &(struct iovec){&type, 1}, 1}};
    if (strcmp(way, "sendto") == 0)
        return sendto(ends[0], "x", 1, 0, to, sizeof address);
    if (strcmp(way, "sendmsg") == 0)
        return sendmsg(ends[0], &message.msg_hdr, 0);
    return sendmmsg(ends[0], &message, 1, 0);
}

static long make_32_bit_socket(void)
{
    int result = I386_SOCKET;
    __asm__ volatile("int $0x80" : "+a"(result) : "b"(AF_UNIX), "c"(SOCK_STREAM), "d"(0));
    errno = -result;
    return result;
}

static long try(const char *way, const char *path, bool own)
{
    if (strcmp(way, "vsock") == 0)
        return socket(AF_VSOCK, SOCK_STREAM, 0);
    if (strcmp(way, "io_uring") == 0)
        return syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
    if (strcmp(way, "queue") == 0)
        return mq_open(path, O_RDWR | O_CREAT, 0600, NULL);
    if (strcmp(way, "32-bit") == 0)
        return make_32_bit_socket();
    return strcmp(way, "fifo") == 0 ? write_to_fifo(path, own) : call_socket(way, path, own);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 1;
    puts(try(argv[1], argc > 2 ? argv[2] : "", argc > 3) < 0 ? strerrorname_np(errno) : "done");
    return 0;
}
