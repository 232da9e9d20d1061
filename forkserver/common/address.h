/* address.h: the addresses of a server's sockets. Freestanding. */
#pragma once
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "forkserver/common/guest.h"

/* Where the client is. */
#define CLIENT_PORT 40000

struct address {
    socklen_t size;
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
        char text[sizeof(struct sockaddr_un) + 1]; /* so that a path always ends in a NUL */
    };
};

/* The wildcard with port 0, or no name. */
struct address address_unbound(int family);

/* Read what a thread passes. Returns 0 or -errno. */
long address_read(struct address *address, const struct guest *guest, long place, long size);
/* Store it for a thread that has `room` bytes at `place`, and its size at `size_place`. */
long address_give(const struct address *address, const struct guest *guest, long place, size_t room,
                  long size_place);

/* 0 for a Unix socket, whose port cannot be set. */
uint16_t address_port(const struct address *address);
void address_set_port(struct address *address, uint16_t port);

/* Whether it can be reached with nothing but a loopback interface. */
bool address_is_local(const struct address *address);
/* The loopback address of the same kind, with the same port. */
struct address address_loopback(const struct address *address);

/* Where a client reaches a socket that is bound to `bound`, and where that client is. */
struct address address_reached(const struct address *bound);
struct address address_of_client(const struct address *bound);
