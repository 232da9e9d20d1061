#include "pt/tokens.h"

#include <smmintrin.h>
#include <string.h>

#define VECTOR sizeof(__m128i)

/* For each byte of a window, if a token starts there. */
struct measures {
    uint8_t strides[TOKENS_WINDOW]; /* the distance to the next */
    uint8_t forms[TOKENS_WINDOW];
};

/* How the eight bytes at a packet become its token. */
struct form {
    uint64_t kept;  /* the bits of the last IP that stay */
    uint64_t fresh; /* those that the bytes replace */
    uint64_t shown; /* those that are in the token */
    uint64_t own;   /* the bits of the bytes that are in the token as they are */
};

#define LOW_BYTES(count) (((uint64_t)1 << 8 * (count)) - 1)
#define IP_FORM(size)                                                                              \
    {                                                                                              \
        ~TOKEN_IP_BITS(size), TOKEN_IP_BITS(size), UINT64_MAX, TOKEN_KIND_BITS                     \
    }
#define PLAIN_FORM(size)                                                                           \
    {                                                                                              \
        UINT64_MAX, 0, 0, LOW_BYTES(size)                                                          \
    }
#define FIRST_TNT_FORM 8

/* An odd first byte has its form in bits 7:5. */
static const _Alignas(64) struct form forms[] = {
    /* clang-format off */
    PLAIN_FORM(1), IP_FORM(2), IP_FORM(4), IP_FORM(6), IP_FORM(6), PLAIN_FORM(1), IP_FORM(6),
    PLAIN_FORM(1),
    /* By the number of TNT packets. With none, it is a PAD or the start of a longer header. */
    PLAIN_FORM(0), PLAIN_FORM(1), PLAIN_FORM(2), PLAIN_FORM(3), PLAIN_FORM(4),
    /* clang-format on */
};
_Static_assert(COUNT_OF(forms) == FIRST_TNT_FORM + TOKEN_TNT_PACKETS + 1, "one for each length");

static __m128i lane_numbers(void)
{
    return _mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
}

/* For each lane, the first from there on that is no PAD; 255 if there is none. */
static __m128i next_packets(__m128i bytes)
{
    __m128i none = _mm_set1_epi8(-1);
    __m128i next = _mm_or_si128(lane_numbers(), _mm_cmpeq_epi8(bytes, _mm_setzero_si128()));
    next = _mm_min_epu8(next, _mm_alignr_epi8(none, next, 1));
    next = _mm_min_epu8(next, _mm_alignr_epi8(none, next, 2));
    next = _mm_min_epu8(next, _mm_alignr_epi8(none, next, 4));
    return _mm_min_epu8(next, _mm_alignr_epi8(none, next, 8));
}

static __m128i tnt_lanes(__m128i bytes)
{
    __m128i low = _mm_cmpeq_epi8(_mm_and_si128(bytes, _mm_set1_epi8(~2)), _mm_setzero_si128());
    return _mm_cmpeq_epi8(_mm_or_si128(low, _mm_and_si128(bytes, _mm_set1_epi8(1))),
                          _mm_setzero_si128());
}

/* For each lane, the form of a token that starts there. */
static __m128i token_forms(__m128i bytes, __m128i tnts, __m128i later_tnts)
{
    __m128i two = _mm_and_si128(tnts, _mm_alignr_epi8(later_tnts, tnts, 1));
    __m128i three = _mm_and_si128(two, _mm_alignr_epi8(later_tnts, tnts, 2));
    __m128i four = _mm_and_si128(three, _mm_alignr_epi8(later_tnts, tnts, 3));
    __m128i even = _mm_sub_epi8(_mm_set1_epi8(FIRST_TNT_FORM),
                                _mm_add_epi8(_mm_add_epi8(tnts, two), _mm_add_epi8(three, four)));
    __m128i odd = _mm_and_si128(_mm_srli_epi16(bytes, 5), _mm_set1_epi8(7));
    return _mm_blendv_epi8(even, odd, _mm_slli_epi16(bytes, 7));
}

/* Measure `size` bytes, a multiple of VECTOR, reading one vector more. It goes
 * backwards, so that what follows each vector is known. A run of PADs is skipped only as far as the
 * end of the next vector. */
static void measure(const uint8_t *trace, size_t size, struct measures *measures)
{
    __m128i lengths = _mm_setr_epi8(1, 3, 5, 7, 7, 1, 9, 1, 1, 1, 2, 3, 4, 0, 0, 0); /* by form */
    __m128i width = _mm_set1_epi8(VECTOR);
    __m128i bytes = _mm_loadu_si128((const __m128i *)(trace + size));
    __m128i later = next_packets(bytes);
    __m128i later_tnts = tnt_lanes(bytes);
    while (size) {
        size -= VECTOR;
        __builtin_prefetch(trace + 4 * TOKENS_WINDOW + size);
        later = _mm_add_epi8(_mm_min_epu8(later, width), width);
        bytes = _mm_loadu_si128((const __m128i *)(trace + size));
        __m128i within = next_packets(bytes);
        __m128i here = _mm_min_epu8(within, _mm_shuffle_epi8(later, _mm_setzero_si128()));
        __m128i tnts = tnt_lanes(bytes);
        __m128i form = token_forms(bytes, tnts, later_tnts);
        __m128i ends = _mm_add_epi8(lane_numbers(), _mm_shuffle_epi8(lengths, form));
        /* A shuffle gives 0 for an index with its top bit set. */
        __m128i next = _mm_or_si128(_mm_shuffle_epi8(here, _mm_add_epi8(ends, _mm_set1_epi8(0x70))),
                                    _mm_shuffle_epi8(later, _mm_sub_epi8(ends, width)));
        _mm_storeu_si128((__m128i *)(measures->strides + size), _mm_sub_epi8(next, lane_numbers()));
        _mm_storeu_si128((__m128i *)(measures->forms + size), form);
        later = within;
        later_tnts = tnts;
    }
}

size_t tokens_read_sse(struct token_reader *reader, size_t window, token *out)
{
    static const uint32_t common[] = {TOKENS_COMMON};
    const uint8_t *trace = reader->trace.data + reader->offset;
    size_t vectors = (reader->trace.size - reader->offset) / VECTOR;
    reader->stopped = vectors < 2;
    if (reader->stopped)
        return 0;
    size_t size = MIN((vectors - 1) * VECTOR, window);
    struct measures measures;
    measure(trace, size, &measures);

    token marks = token_of_ip(reader->marks.start);
    token marks_size = (reader->marks.end - reader->marks.start) << TOKEN_IP_SHIFT;
    token last_ip = reader->last_ip;
    size_t count = 0;
    size_t at = 0;
    for (; at < size; at += measures.strides[at]) {
        /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.*): it does not follow vector stores */
        const struct form *form = &forms[measures.forms[at]];
        uint64_t bytes;
        memcpy(&bytes, trace + at, sizeof bytes);
        token ip = (last_ip & form->kept) | (bytes & form->fresh);
        token packet = (ip & form->shown) | (bytes & form->own);
        if (!(common[trace[at] >> 5] >> (bytes & TOKEN_KIND_BITS) & 1) ||
            packet - marks < marks_size)
            break;
        last_ip = ip;
        out[count] = packet;
        count += packet != 0;
    }
    reader->offset += at;
    reader->last_ip = last_ip;
    reader->stopped = at < size;
    return count;
}

tokens_read *tokens_best_reader(void)
{
    return __builtin_cpu_supports("avx512vbmi") ? tokens_read_avx512 : tokens_read_sse;
}
