#include "pt/replay.h"

#include <smmintrin.h>
#include <string.h>

#define VECTOR sizeof(__m128i)

/* What a packet's first byte says. */
struct header {
    uint64_t kept;  /* the bits of the last IP that stay */
    uint64_t fresh; /* those that the payload replaces */
    uint64_t shown; /* those that are in the token */
    token rest;     /* the token's other bits */
};

/* Bits 7:5 of an IP packet's first byte give its form, and the others its kind. */
#define FRESH(b)                                                                                   \
    ((b) >> 5 == 1                                     ? UINT16_MAX                                \
     : (b) >> 5 == 2                                   ? UINT32_MAX                                \
     : (b) >> 5 == 3 || (b) >> 5 == 4 || (b) >> 5 == 6 ? TOKEN_PAYLOAD_MASK                        \
                                                       : 0)
#define IP_KIND(b)                                                                                 \
    (!FRESH(b)            ? TOKEN_NONE                                                             \
     : ((b)&0x1f) == 0x0d ? TOKEN_TIP                                                              \
     : ((b)&0x1f) == 0x11 ? TOKEN_ENABLE                                                           \
     : ((b)&0x1f) == 0x01 ? TOKEN_DISABLE                                                          \
     : ((b)&0x1f) == 0x1d ? TOKEN_FUP                                                              \
                          : TOKEN_NONE)
/* A rare packet gets a token that no step has. */
#define REST(b)                                                                                    \
    (IP_KIND(b)            ? TOKEN(IP_KIND(b), 0)                                                  \
     : (b) == 0x01         ? TOKEN(TOKEN_DISABLE_NO_IP, 0)                                         \
     : (b) > 2 && !((b)&1) ? TOKEN(TOKEN_TNT, (b) >> 1)                                            \
                           : TOKEN(TOKEN_NONE, 1))
#define HEADER(b)                                                                                  \
    {                                                                                              \
        ~(uint64_t)(IP_KIND(b) ? FRESH(b) : 0), IP_KIND(b) ? FRESH(b) : 0,                         \
            IP_KIND(b) ? UINT64_MAX : 0, REST(b)                                                   \
    }
#define HEADERS_4(b)  HEADER(b), HEADER((b) + 1), HEADER((b) + 2), HEADER((b) + 3)
#define HEADERS_16(b) HEADERS_4(b), HEADERS_4((b) + 4), HEADERS_4((b) + 8), HEADERS_4((b) + 12)
#define HEADERS_64(b)                                                                              \
    HEADERS_16(b), HEADERS_16((b) + 16), HEADERS_16((b) + 32), HEADERS_16((b) + 48)

static const _Alignas(64) struct header headers[256] = {HEADERS_64(0), HEADERS_64(64),
                                                        HEADERS_64(128), HEADERS_64(192)};

static __m128i lane_numbers(void)
{
    return _mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
}

/* For each lane, the first from there on that is no PAD; `beyond` if there is none. */
static __m128i next_packets(__m128i bytes, __m128i beyond)
{
    __m128i none = _mm_set1_epi8(-1);
    __m128i next = _mm_or_si128(lane_numbers(), _mm_cmpeq_epi8(bytes, _mm_setzero_si128()));
    next = _mm_min_epu8(next, _mm_alignr_epi8(none, next, 1));
    next = _mm_min_epu8(next, _mm_alignr_epi8(none, next, 2));
    next = _mm_min_epu8(next, _mm_alignr_epi8(none, next, 4));
    next = _mm_min_epu8(next, _mm_alignr_epi8(none, next, 8));
    return _mm_min_epu8(next, beyond);
}

/* For each lane, the lane after a TNT or IP packet that starts there. */
static __m128i packet_ends(__m128i bytes)
{
    __m128i payloads = _mm_setr_epi8(0, 0, 2, 2, 4, 4, 6, 6, 6, 6, 0, 0, 8, 8, 0, 0);
    __m128i odd = _mm_cmpgt_epi8(_mm_setzero_si128(), _mm_slli_epi16(bytes, 7));
    __m128i forms = _mm_and_si128(_mm_srli_epi16(bytes, 4), _mm_set1_epi8(0x0f));
    __m128i payload = _mm_and_si128(odd, _mm_shuffle_epi8(payloads, forms));
    return _mm_add_epi8(payload, _mm_add_epi8(lane_numbers(), _mm_set1_epi8(1)));
}

/* Fill `size` strides, a multiple of VECTOR, reading one vector more. It goes backwards, so that
 * what follows each vector is known. A very long run of PADs is skipped only in part. */
static void measure(const uint8_t *trace, size_t size, uint8_t *strides)
{
    __m128i width = _mm_set1_epi8(VECTOR);
    __m128i farthest = _mm_set1_epi8(96);
    __m128i later = next_packets(_mm_loadu_si128((const __m128i *)(trace + size)), width);
    while (size) {
        size -= VECTOR;
        later = _mm_add_epi8(_mm_min_epu8(later, farthest), width);
        __m128i bytes = _mm_loadu_si128((const __m128i *)(trace + size));
        __m128i here = next_packets(bytes, _mm_shuffle_epi8(later, _mm_setzero_si128()));
        __m128i ends = packet_ends(bytes);
        /* A shuffle gives 0 for an index with its top bit set. */
        __m128i next = _mm_or_si128(_mm_shuffle_epi8(here, _mm_add_epi8(ends, _mm_set1_epi8(0x70))),
                                    _mm_shuffle_epi8(later, _mm_sub_epi8(ends, width)));
        _mm_storeu_si128((__m128i *)(strides + size), _mm_sub_epi8(next, lane_numbers()));
        later = here;
    }
}

/* Whether it got to the end of the window. */
static bool replay_window(struct memo *memo, const uint8_t *trace,
                          const struct replay_window *window, struct replay_cursor *cursor)
{
    /* Counting up to zero from below saves a register. */
    const uint8_t *packets = trace + window->end;
    const uint8_t *strides = window->strides + (window->end - window->start);
    ptrdiff_t at = (ptrdiff_t)(cursor->offset - window->end);

    struct memo_step *steps = memo->steps;
    size_t offset_mask = memo->offset_mask;
    uint32_t *used_end = memo->used + memo->used_count;
    uint64_t last_ip = cursor->last_ip;
    memo_state state = cursor->state;
    const struct memo_step *last = NULL;
    do {
        const struct header *header = &headers[packets[at]];
        uint64_t payload;
        memcpy(&payload, packets + at + 1, sizeof payload);
        /* Taking an IP twice does no harm, so a miss need not undo this. */
        last_ip = (last_ip & header->kept) | (payload & header->fresh);
        struct memo_step *step =
            memo_find(steps, offset_mask, state, (last_ip & header->shown) | header->rest);
        if (!step)
            break;
        memo_hit(steps, step, &used_end);
        state = step->next;
        last = step;
        at += strides[at];
    } while (at < 0);

    memo->used_count = (size_t)(used_end - memo->used);
    cursor->offset = window->end + (size_t)at;
    cursor->last_ip = last_ip;
    cursor->state = state;
    if (last)
        cursor->open_edge = memo_open_edge(memo, last);
    return at >= 0;
}

void replay(struct memo *memo, struct bytes trace, struct replay_window *window,
            struct replay_cursor *cursor)
{
    do {
        if (cursor->offset < window->end)
            continue;
        size_t vectors = (trace.size - cursor->offset) / VECTOR;
        if (vectors < 2)
            return;
        size_t size = MIN((vectors - 1) * VECTOR, REPLAY_WINDOW);
        measure(trace.data + cursor->offset, size, window->strides);
        window->start = cursor->offset;
        window->end = cursor->offset + size;
    } while (replay_window(memo, trace.data, window, cursor));
}
