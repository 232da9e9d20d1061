#include "props/bare_code.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/user.h>
#include <unistd.h>
#include <xxhash.h>

/* Larger mappings are reservations. */
#define SIZE_LIMIT (64 * MIB)
/* Compilers take memory in multiples of this, unless they commit a reservation page by page. */
#define ARENA_UNIT (32 * KIB)
/* Fewer bytes are a trampoline. Only so many are hashed, since variables may lie among the code. */
#define HEAD_SIZE 64

/* Lower numbers are too common in any code. */
static bool is_address(const struct layout *layout, const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word > UINT32_MAX && word < (uint64_t)1 << 47 && layout_find(layout, word);
}

static bool is_reservation(const struct mapping *mapping)
{
    return mapping && mapping->protection == PROT_NONE && mapping_has_no_file(mapping);
}

/* Of a mapping's bytes: where those that are not zero begin and end. */
struct survey {
    uint64_t first, end;
    size_t empty_pages;
    bool has_addresses;
};

static void survey_page(struct survey *survey, const struct layout *layout, const uint8_t *page,
                        uint64_t offset)
{
    static const uint8_t empty[PAGE_SIZE];
    if (memcmp(page, empty, PAGE_SIZE) == 0) {
        survey->empty_pages++;
        return;
    }
    for (size_t at = 0; at < PAGE_SIZE; at++) {
        if (page[at] && !survey->end)
            survey->first = offset + at;
        if (page[at])
            survey->end = offset + at + 1;
        if (at + sizeof(uint64_t) <= PAGE_SIZE)
            survey->has_addresses |= is_address(layout, page + at);
    }
}

static uint64_t hash_head(const struct layout *layout, int memory, uint64_t address, uint64_t seed)
{
    uint8_t head[HEAD_SIZE + sizeof(uint64_t)] = {0};
    if (pread(memory, head, sizeof head, (off_t)address) < 0)
        return seed;
    for (size_t at = 0; at < HEAD_SIZE; at++)
        if (is_address(layout, head + at))
            memset(head + at, 0, sizeof(uint64_t));
    return XXH3_64bits_withSeed(head, HEAD_SIZE, seed);
}

/* Some compilers write through a second mapping of the memory. */
static bool has_writable_twin(const struct layout *layout, const struct mapping *code)
{
    array_each (other, &layout->mappings)
        if (other != code && other->shared && other->protection & PROT_WRITE &&
            other->inode == code->inode && other->device == code->device)
            return true;
    return false;
}

bool bare_code_is_unpacked(const struct layout *layout, const struct mapping *code, int memory,
                           uint64_t *hash)
{
    uint64_t size = code->end - code->start;
    if (size > SIZE_LIMIT || has_writable_twin(layout, code))
        return false;
    bool is_arena = size % ARENA_UNIT == 0 || is_reservation(layout_find(layout, code->end)) ||
                    is_reservation(layout_find(layout, code->start - 1));
    struct survey survey = {0};
    uint8_t page[PAGE_SIZE];
    for (uint64_t offset = 0; offset < size; offset += PAGE_SIZE) {
        if (pread(memory, page, PAGE_SIZE, (off_t)(code->start + offset)) != PAGE_SIZE)
            return false;
        survey_page(&survey, layout, page, offset);
        if (survey.has_addresses && (is_arena || survey.empty_pages))
            return false;
    }
    if (survey.end - survey.first < HEAD_SIZE)
        return false;
    /* The lowest byte of an address may be zero in one launch and not in the next. */
    uint64_t head = survey.first - survey.first % HEAD_SIZE;
    *hash = hash_head(layout, memory, code->start + head, size);
    return true;
}
