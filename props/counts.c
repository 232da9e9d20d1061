#include "props/counts.h"

#include <smmintrin.h>

#define INLINE         static inline __attribute__((always_inline))
#define UNMARKED_LINES (COUNTS_UNMARKED / COUNTS_LINE)
#define GROUP          64 /* marks scanned at once */

INLINE __m128i load(const void *base, size_t index)
{
    return _mm_loadu_si128((const __m128i *)base + index);
}

/* Whether the 64 bytes at `base` are all zero. */
INLINE bool is_clear(const void *base)
{
    __m128i any = _mm_or_si128(_mm_or_si128(load(base, 0), load(base, 1)),
                               _mm_or_si128(load(base, 2), load(base, 3)));
    return _mm_testz_si128(any, any);
}

INLINE void clear(void *base)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++)
        _mm_storeu_si128((__m128i *)base + i, _mm_setzero_si128());
}

/* A bit for each nonzero byte of a vector. */
INLINE uint64_t nonzero_bytes(__m128i bytes)
{
    return (uint16_t)~_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_setzero_si128()));
}

/* A bit for each mark that is set in a group. */
INLINE uint64_t group_marks(const uint8_t *marks)
{
    return nonzero_bytes(load(marks, 0)) | nonzero_bytes(load(marks, 1)) << 16 |
           nonzero_bytes(load(marks, 2)) << 32 | nonzero_bytes(load(marks, 3)) << 48;
}

/* counts_class() of a whole line, one byte for each counter. */
INLINE __m128i classify(const uint32_t *line)
{
    /* Signed packing makes counts of 2^31 and up negative, which the unsigned minimum undoes. */
    __m128i top = _mm_set1_epi16(128);
    __m128i capped =
        _mm_packus_epi16(_mm_min_epu16(_mm_packs_epi32(load(line, 0), load(line, 1)), top),
                         _mm_min_epu16(_mm_packs_epi32(load(line, 2), load(line, 3)), top));
    __m128i by_low = _mm_setr_epi8(0, 1, 2, 4, 8, 8, 8, 8, 16, 16, 16, 16, 16, 16, 16, 16);
    __m128i by_high = _mm_setr_epi8(0, 32, 64, 64, 64, 64, 64, 64, -128, 0, 0, 0, 0, 0, 0, 0);
    __m128i high = _mm_and_si128(_mm_srli_epi16(capped, 4), _mm_set1_epi8(15));
    return _mm_max_epu8(_mm_shuffle_epi8(by_low, capped), _mm_shuffle_epi8(by_high, high));
}

/* Both factors depend on the line, so that changes in two lines do not cancel in the sum. */
INLINE uint64_t hash_line(__m128i classes, uint64_t line)
{
    uint64_t key = (line + 1) * 0x9e3779b97f4a7c15;
    __uint128_t product = (__uint128_t)((uint64_t)_mm_cvtsi128_si64(classes) ^ key) *
                          ((uint64_t)_mm_extract_epi64(classes, 1) ^ __builtin_bswap64(key));
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

struct taken {
    __m128i news;
    uint64_t checksum;
};

INLINE void take_line(struct taken *taken, struct counts *counts, size_t line, const uint8_t *seen)
{
    uint32_t *counters = &counts->count[line * COUNTS_LINE];
    if (is_clear(counters))
        return;
    __m128i classes = classify(counters);
    clear(counters);
    taken->news = _mm_or_si128(taken->news, _mm_andnot_si128(load(seen, line), classes));
    taken->checksum += hash_line(classes, line);
}

INLINE size_t lines_below(uint32_t limit)
{
    return ((size_t)MIN(limit, EDGE_LIMIT) + COUNTS_LINE - 1) / COUNTS_LINE;
}

struct counts_digest counts_take(struct counts *counts, uint32_t limit, const uint8_t *seen)
{
    struct taken taken = {_mm_setzero_si128(), 0};
    size_t lines = lines_below(limit);
    size_t unmarked = MIN(lines, UNMARKED_LINES);
    for (size_t line = 0; line < unmarked; line++)
        take_line(&taken, counts, line, seen);
    for (size_t group = 0; group < lines; group += GROUP) {
        uint8_t *marks = &counts->marked[group];
        if (is_clear(marks))
            continue;
        if (group >= UNMARKED_LINES)
            for (uint64_t set = group_marks(marks); set; set &= set - 1)
                take_line(&taken, counts, group + (size_t)__builtin_ctzll(set), seen);
        clear(marks);
    }
    return (struct counts_digest){taken.checksum, !_mm_testz_si128(taken.news, taken.news)};
}

size_t counts_list(const struct counts *counts, uint32_t limit, struct hit *hits)
{
    size_t found = 0;
    for (size_t group = 0; group < lines_below(limit); group += GROUP) {
        uint64_t set = group < UNMARKED_LINES ? UINT64_MAX : group_marks(&counts->marked[group]);
        for (; set; set &= set - 1) {
            uint32_t first = (uint32_t)(group + (size_t)__builtin_ctzll(set)) * COUNTS_LINE;
            for (uint64_t hit = nonzero_bytes(classify(&counts->count[first])); hit;
                 hit &= hit - 1) {
                uint32_t id = first + (uint32_t)__builtin_ctzll(hit);
                if (id >= limit)
                    return found;
                hits[found++] = (struct hit){id, counts->count[id]};
            }
        }
    }
    return found;
}
