/* guest.h: a thread of a server, for the rules that emulate its sockets (network.h) and its
 * privileges (privileges.h). The agent applies them in a run, and the fuzzer under ptrace.
 * Freestanding.
 *
 * A call that concerns them takes two steps. First the kernel gets at most one call, which may
 * block like the thread's own. Then the rules finish it, with calls that do not block. */
#pragma once
#include "forkserver/common/world.h"

#define GUEST_PATH_LIMIT   4096
#define GUEST_SCRATCH_SIZE (2 * GUEST_PATH_LIMIT)
#define NO_CALL            (-1)

/* Under ptrace, a server has a socket to the fuzzer there, by which descriptors are passed. */
#define DOOR_FD 240

struct guest {
    const struct world_host *memory;
    /* The end of GUEST_SCRATCH_SIZE bytes in its memory. They may lie below a small stack, so use
     * them from the end, and no more than is needed. */
    long scratch;
    /* Make a call in the thread. Gives the result or -errno. */
    long (*call)(const struct guest *guest, const struct call *call);
};

struct guest_step {
    struct call asked;
    struct call first; /* its number may be NO_CALL */
    size_t socket;     /* the index of the one that it is about */
    size_t address_room, control_room;
};

static inline bool guest_read(const struct guest *guest, long address, void *out, size_t size)
{
    return guest->memory->read(guest->memory, address, out, size);
}

static inline bool guest_write(const struct guest *guest, long address, const void *data,
                               size_t size)
{
    return guest->memory->write(guest->memory, address, data, size);
}

/* Put `data` at the end of the scratch memory, and return its address. */
static inline long guest_place(const struct guest *guest, const void *data, size_t size)
{
    long address = guest->scratch - (long)ROUND_UP(size, sizeof(long));
    guest_write(guest, address, data, size);
    return address;
}

#define guest_call(guest, number, ...) ((guest)->call(guest, &(struct call){number, {__VA_ARGS__}}))
