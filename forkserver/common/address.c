#include "forkserver/common/address.h"

#include <errno.h>
#include <string.h>

#define LOOPBACK_NET 127
#define V4_IN_V6     12 /* where a mapped address starts */

static const uint8_t loopback_v4[] = {LOOPBACK_NET, 0, 0, 1};
static const uint8_t mapped_prefix[V4_IN_V6] = {[10] = 0xff, 0xff};
static const struct in6_addr any_v6 = IN6ADDR_ANY_INIT, loopback_v6 = IN6ADDR_LOOPBACK_INIT;

struct address address_unbound(int family)
{
    struct address address = {.size = sizeof(sa_family_t), .text = ""};
    if (family != AF_UNIX)
        address.size = family == AF_INET ? sizeof address.v4 : sizeof address.v6;
    address.any.sa_family = (sa_family_t)family;
    return address;
}

long address_read(struct address *address, const struct guest *guest, long place, long size)
{
    *address = (struct address){.size = (socklen_t)MIN((size_t)(int)size, sizeof address->local),
                                .text = ""};
    if (!guest_read(guest, place, address->text, address->size))
        return -EFAULT;
    socklen_t least = address_unbound(address->any.sa_family).size;
    if (address->any.sa_family != AF_UNIX) {
        bool is_whole = address->size >= least;
        address->size = least;
        return is_whole ? 0 : -EINVAL;
    }
    if (address->local.sun_path[0])
        address->size = least + (socklen_t)strlen(address->text + least) + 1;
    return 0;
}

long address_give(const struct address *address, const struct guest *guest, long place, size_t room,
                  long size_place)
{
    bool given = guest_write(guest, place, address->text, MIN(room, address->size)) &&
                 guest_write(guest, size_place, &address->size, sizeof address->size);
    return given ? 0 : -EFAULT;
}

/* The port has the same place in both versions of IP. */
uint16_t address_port(const struct address *address)
{
    return address->any.sa_family == AF_UNIX ? 0 : __builtin_bswap16(address->v4.sin_port);
}

void address_set_port(struct address *address, uint16_t port)
{
    if (address->any.sa_family != AF_UNIX)
        address->v4.sin_port = __builtin_bswap16(port);
}

/* The offset in `text` of the four bytes of an IPv4 address, mapped or not; or 0. */
static size_t v4_offset(const struct address *address)
{
    if (address->any.sa_family == AF_INET)
        return offsetof(struct sockaddr_in, sin_addr);
    bool mapped = address->any.sa_family == AF_INET6 &&
                  memcmp(&address->v6.sin6_addr, mapped_prefix, V4_IN_V6) == 0;
    return mapped ? offsetof(struct sockaddr_in6, sin6_addr) + V4_IN_V6 : 0;
}

static bool is_wildcard(const struct address *address)
{
    if (v4_offset(address))
        return memcmp(address->text + v4_offset(address), &any_v6, sizeof loopback_v4) == 0;
    return address->any.sa_family == AF_INET6 &&
           memcmp(&address->v6.sin6_addr, &any_v6, sizeof any_v6) == 0;
}

bool address_is_local(const struct address *address)
{
    if (is_wildcard(address))
        return true;
    if (v4_offset(address))
        return address->text[v4_offset(address)] == LOOPBACK_NET;
    return address->any.sa_family != AF_INET6 ||
           memcmp(&address->v6.sin6_addr, &loopback_v6, sizeof loopback_v6) == 0;
}

struct address address_loopback(const struct address *address)
{
    struct address loopback = *address;
    if (v4_offset(address)) {
        memcpy(loopback.text + v4_offset(address), loopback_v4, sizeof loopback_v4);
    } else if (address->any.sa_family == AF_INET6) {
        loopback.v6.sin6_addr = loopback_v6;
        loopback.v6.sin6_scope_id = 0;
    }
    return loopback;
}

struct address address_reached(const struct address *bound)
{
    return is_wildcard(bound) ? address_loopback(bound) : *bound;
}

struct address address_of_client(const struct address *bound)
{
    if (bound->any.sa_family == AF_UNIX)
        return address_unbound(AF_UNIX);
    struct address client = address_loopback(bound);
    address_set_port(&client, CLIENT_PORT);
    return client;
}
