/* descriptor.h: messages that carry a descriptor, on a Unix socket. */
#pragma once
#include <sys/types.h>

/* `fd` may be -1. Returns 0 or -errno. */
int descriptor_send(int socket, const void *message, size_t size, int fd);

/* Receive a message of exactly `size` bytes; the end of the stream is -EPIPE. `*fd` becomes its
 * descriptor or -1, and on a socket with SO_PASSCRED, `*sender` its process as we see it. */
int descriptor_receive(int socket, void *message, size_t size, int *fd, pid_t *sender);
