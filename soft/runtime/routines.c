#include "soft/runtime/routines.h"

#include "soft/runtime/bounds.h"

#define ONES  0x0101010101010101
#define HIGHS 0x8080808080808080

static const struct routine routines[] = {ROUTINES};

struct routine_call {
    struct accessor accessor;
    size_t width;
};

static uint32_t character_at(const struct routine_call *call, uint64_t text, size_t index)
{
    return call->width == 1 ? ((const uint8_t *)text)[index] : ((const uint32_t *)text)[index];
}

static void touch(const struct routine_call *call, uint64_t start, size_t count, bool writes)
{
    uint64_t size;
    if (__builtin_mul_overflow(count, call->width, &size))
        size = UINT64_MAX;
    bounds_check_range(&call->accessor, start, size, writes);
}

/* The lowest byte that is set in the result is the first zero. */
static uint64_t zero_bytes(uint64_t word)
{
    return (word - ONES) & ~word & HIGHS;
}

/* The index of the first character that is `one` or `other`, or `limit`. An aligned word cannot
 * reach into another page. */
static size_t find(const struct routine_call *call, uint64_t text, uint32_t one, uint32_t other,
                   size_t limit)
{
    if (call->width == 1) {
        one &= UINT8_MAX;
        other &= UINT8_MAX;
    }
    for (size_t i = 0; i < limit; i++) {
        for (; call->width == 1 && (text + i) % 8 == 0 && limit - i > 8; i += 8) {
            uint64_t word = *(const uint64_t *)(text + i);
            if (zero_bytes(word ^ one * ONES) | zero_bytes(word ^ other * ONES))
                break;
        }
        uint32_t character = character_at(call, text, i);
        if (character == one || character == other)
            return i;
    }
    return limit;
}

/* Checks the reading of all up to the character at `last`, and returns that index. */
static size_t read_through(const struct routine_call *call, uint64_t text, size_t last,
                           size_t limit)
{
    touch(call, text, last < limit ? last + 1 : limit, false);
    return last;
}

static size_t read_text(const struct routine_call *call, uint64_t text, size_t limit)
{
    return read_through(call, text, find(call, text, 0, 0, limit), limit);
}

static uint32_t folded(uint32_t character)
{
    return character - 'A' < 26 ? character | ' ' : character;
}

/* The index at which they differ or end, or `limit`. */
static size_t common_length(const struct routine_call *call, uint64_t left, uint64_t right,
                            size_t limit, bool folds)
{
    size_t i = 0;
    for (; i < limit; i++) {
        uint32_t one = character_at(call, left, i), other = character_at(call, right, i);
        if (!one || (one != other && (!folds || folded(one) != folded(other))))
            break;
    }
    return i;
}

static void check_span(const struct routine_call *call, uint64_t text, uint64_t set, bool inside)
{
    uint64_t members[4] = {0};
    for (size_t i = read_text(call, set, SIZE_MAX); i--;) {
        uint32_t member = character_at(call, set, i);
        members[member / 64] |= (uint64_t)1 << member % 64;
    }
    size_t length = 0;
    for (uint32_t character; (character = character_at(call, text, length)) &&
                             (members[character / 64] >> character % 64 & 1) == inside;)
        length++;
    read_through(call, text, length, SIZE_MAX);
}

static void check_search(const struct routine_call *call, uint64_t text, uint64_t part)
{
    size_t length = read_text(call, part, SIZE_MAX), at = 0;
    for (; length; at++) {
        at += find(call, text + at, character_at(call, part, 0), 0, SIZE_MAX);
        if (!character_at(call, text, at))
            length = 1;
        if (length == 1 || common_length(call, part, text + at, length, false) == length)
            break;
    }
    touch(call, text, at + length, false);
}

void routines_check(size_t index, uint64_t entry, const struct registers *registers)
{
    const struct routine *routine = &routines[index % COUNT_OF(routines)];
    const struct routine_call *call = &(struct routine_call){
        {ACTOR_ROUTINE, entry, registers->rsp, (uint8_t)(index + 1)}, routine->width};
    uint64_t first = registers->rdi, second = registers->rsi;
    size_t limit = routine->is_limited ? registers->rdx : SIZE_MAX, length;
    switch (routine->shape) {
    case SHAPE_COPY:
    case SHAPE_COMPARE:
        touch(call, second, limit, false);
        touch(call, first, limit, routine->shape == SHAPE_COPY);
        return;
    case SHAPE_SET:
    case SHAPE_READ:
        touch(call, first, limit, routine->shape == SHAPE_SET);
        return;
    case SHAPE_FIND:
    case SHAPE_FIND_IN_TEXT:
        length = find(call, first, (uint32_t)second,
                      routine->shape == SHAPE_FIND ? (uint32_t)second : 0, limit);
        read_through(call, first, length, limit);
        return;
    case SHAPE_LENGTH:
        read_text(call, first, routine->is_limited ? second : SIZE_MAX);
        return;
    case SHAPE_COPY_TEXT:
        length = read_text(call, second, limit);
        touch(call, first, routine->is_limited ? limit : length + 1, true);
        return;
    case SHAPE_APPEND_TEXT:
        length = read_text(call, first, SIZE_MAX);
        touch(call, first, length + read_text(call, second, limit) + 1, true);
        return;
    case SHAPE_COMPARE_TEXT:
    case SHAPE_COMPARE_FOLDED:
        length = common_length(call, first, second, limit, routine->shape == SHAPE_COMPARE_FOLDED);
        read_through(call, first, length, limit);
        read_through(call, second, length, limit);
        return;
    case SHAPE_SEARCH:
        check_search(call, first, second);
        return;
    default:
        check_span(call, first, second, routine->shape == SHAPE_SPAN);
    }
}
