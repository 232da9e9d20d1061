/* A harness whose inputs end in a hash. Only its own mutator and cross-over can seal them. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other,
                                 size_t other_size, uint8_t *out, size_t capacity, unsigned seed);

#define SEAL    sizeof(uint64_t)
#define MUTATED 1
#define CROSSED 2

static uint64_t hash(const uint8_t *data, size_t size, uint64_t value)
{
    for (size_t i = 0; i < size; i++)
        value = (value ^ data[i]) * 0x100000001b3;
    return value;
}

static size_t seal(uint8_t *data, size_t size, uint64_t maker)
{
    uint64_t value = hash(data, size, maker);
    memcpy(data + size, &value, SEAL);
    return size + SEAL;
}

#ifndef ONLY_CROSS
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    (void)seed;
#ifdef BROKEN
    abort();
#endif
    size = size > SEAL ? size - SEAL : size;
    return seal(data, LLVMFuzzerMutate(data, size, capacity - SEAL), MUTATED);
}
#endif

size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other,
                                 size_t other_size, uint8_t *out, size_t capacity, unsigned seed)
{
    (void)capacity, (void)seed;
    out[0] = data[size - 1];
    out[1] = other[other_size - 1];
    return seal(out, 2, CROSSED);
}

static int is_sealed(const uint8_t *data, size_t size, uint64_t maker)
{
    uint64_t value = hash(data, size - SEAL, maker);
    return memcmp(&value, data + size - SEAL, SEAL) == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size <= SEAL)
        return 0;
    /* The seed has no such byte, so LLVMFuzzerMutate has to make it. */
    if (is_sealed(data, size, MUTATED) && data[0] >= 0x80)
        abort();
#ifdef ONLY_CROSS
    if (is_sealed(data, size, CROSSED))
        abort();
#endif
    return 0;
}
