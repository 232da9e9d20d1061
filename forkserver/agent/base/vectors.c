#include "forkserver/agent/base/vectors.h"

#include "forkserver/agent/base/agent.h"

/* x87, SSE, AVX, MPX, AVX-512, PKRU and APX. AMX has to be asked for, which costs the worker. */
#define RESET_FEATURES 0x802ffU
#define LEGACY_SIZE    512

/* What the kernel writes at the end of the legacy area when XSAVE state follows. */
struct frame_note {
    uint32_t magic, size;
    uint64_t features;
};
#define FRAME_NOTE_OFFSET 464
#define FRAME_NOTE_MAGIC  0x46505853U

static void load(const void *state, bool extended, uint64_t features)
{
    if (extended)
        __asm__ volatile("xrstor64 (%0)" ::"r"(state), "a"(features), "d"(features >> 32)
                         : "memory");
    else
        __asm__ volatile("fxrstor64 (%0)" ::"r"(state) : "memory");
}

void vectors_save(struct vectors *vectors)
{
    if (ORDERS->has_xsave)
        __asm__ volatile("xsave64 %0" : "+m"(*vectors) : "a"(RESET_FEATURES), "d"(0));
    else
        __asm__ volatile("fxsave64 %0" : "+m"(*vectors));
}

void vectors_load(const struct vectors *vectors)
{
    load(vectors, ORDERS->has_xsave, RESET_FEATURES);
}

static const struct frame_note *note_of(const void *state)
{
    return (const void *)((const uint8_t *)state + FRAME_NOTE_OFFSET);
}

size_t vectors_frame_size(const void *state)
{
    return note_of(state)->magic == FRAME_NOTE_MAGIC ? note_of(state)->size : LEGACY_SIZE;
}

void vectors_load_frame(const void *state)
{
    load(state, note_of(state)->magic == FRAME_NOTE_MAGIC, note_of(state)->features);
}
