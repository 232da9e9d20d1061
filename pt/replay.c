#include "pt/replay.h"

#include <smmintrin.h>
#include <string.h>

#define VECTOR     sizeof(__m128i)
#define CACHE_LINE 64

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
        ~(LOW_BYTES(size) << 8), LOW_BYTES(size) << 8, UINT64_MAX, 0x1f                            \
    }
#define PLAIN_FORM(size)                                                                           \
    {                                                                                              \
        UINT64_MAX, 0, 0, LOW_BYTES(size)                                                          \
    }
#define FIRST_TNT_FORM 8

/* An odd first byte has its form in bits 7:5. A rare packet gets a token that no step has. */
static const _Alignas(64) struct form forms[] = {
    /* clang-format off */
    PLAIN_FORM(1), IP_FORM(2), IP_FORM(4), IP_FORM(6), IP_FORM(6), PLAIN_FORM(1), IP_FORM(6),
    PLAIN_FORM(1),
    /* By the number of TNT packets. With none, it is a PAD or the start of a longer header. */
    {UINT64_MAX, 0, TOKEN_HAS_IP, 0}, PLAIN_FORM(1), PLAIN_FORM(2), PLAIN_FORM(3), PLAIN_FORM(4),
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

/* Fill the window for `size` bytes, a multiple of VECTOR, reading one vector more. It goes
 * backwards, so that what follows each vector is known. A run of PADs is skipped only as far as the
 * end of the next vector. */
static void measure(const uint8_t *trace, size_t size, struct replay_window *window)
{
    __m128i lengths = _mm_setr_epi8(1, 3, 5, 7, 7, 1, 9, 1, 1, 1, 2, 3, 4, 0, 0, 0); /* by form */
    __m128i width = _mm_set1_epi8(VECTOR);
    __m128i bytes = _mm_loadu_si128((const __m128i *)(trace + size));
    __m128i later = next_packets(bytes);
    __m128i later_tnts = tnt_lanes(bytes);
    while (size) {
        size -= VECTOR;
        __builtin_prefetch(trace + REPLAY_WINDOW + size, 0, 2);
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
        _mm_storeu_si128((__m128i *)(window->strides + size), _mm_sub_epi8(next, lane_numbers()));
        _mm_storeu_si128((__m128i *)(window->strides + REPLAY_WINDOW + size), form);
        later = within;
        later_tnts = tnts;
    }
}

/* Take the tokens that the memo knows. Returns the first that it does not, if the window has one.
 * Inlined, its loop would be short of registers. */
__attribute__((noinline)) static token replay_known(struct memo *memo, const uint8_t *trace,
                                                    const struct replay_window *window,
                                                    struct replay_cursor *cursor)
{
    /* Counting up to zero from below saves a register. */
    const uint8_t *packets = trace + window->end;
    const uint8_t *strides = window->strides + (window->end - window->start);
    ptrdiff_t at = (ptrdiff_t)(cursor->offset - window->end);

    struct memo_index index = memo->index;
    uint32_t *used_end = memo->used + memo->used_count;
    token last_ip = cursor->last_ip;
    walk_state state = cursor->state;
    size_t state_hash = memo_state_hash(state);
    uint32_t last = 0;
    token packet;
    do {
        const struct form *form = &forms[strides[at + REPLAY_WINDOW]];
        uint64_t bytes;
        memcpy(&bytes, packets + at, sizeof bytes);
        token ip = (last_ip & form->kept) | (bytes & form->fresh);
        packet = (ip & form->shown) | (bytes & form->own);
        struct memo_slot *slot;
        if (!memo_find(index, state, state_hash, packet, &slot))
            break;
        last_ip = ip;
        state_hash = slot->next_hash;
        last = slot->step;
        state = memo_step(index, last)->next;
        memo_hit(index, last, &used_end);
        at += strides[at];
    } while (at < 0);

    memo->used_count = (size_t)(used_end - memo->used);
    cursor->offset = window->end + (size_t)at;
    cursor->last_ip = last_ip;
    cursor->state = state;
    if (last)
        cursor->open_edge = memo_open_edge(memo, last);
    return packet;
}

static bool is_common(token packet)
{
    enum token_kind kind = token_kind(packet);
    if (packet & TOKEN_HAS_IP)
        return kind == TOKEN_TIP || kind == TOKEN_ENABLE || kind == TOKEN_DISABLE ||
               kind == TOKEN_FUP;
    return kind == TOKEN_TNT || kind == TOKEN_DISABLE;
}

void replay(struct memo *memo, struct bytes trace, struct replay_window *window,
            struct replay_cursor *cursor)
{
    for (;;) {
        if (cursor->offset >= window->end) {
            size_t vectors = (trace.size - cursor->offset) / VECTOR;
            if (vectors < 2)
                return;
            size_t size = MIN((vectors - 1) * VECTOR, REPLAY_WINDOW);
            /* Each window fetches the next from memory; the first has none before it. */
            for (size_t line = 0; !window->end && line < size; line += CACHE_LINE)
                __builtin_prefetch(trace.data + cursor->offset + line);
            measure(trace.data + cursor->offset, size, window);
            window->start = cursor->offset;
            window->end = cursor->offset + size;
        }
        token packet = replay_known(memo, trace.data, window, cursor);
        if (cursor->offset < window->end &&
            !(is_common(packet) && memo_learn(memo, cursor->state, packet)))
            return;
    }
}
