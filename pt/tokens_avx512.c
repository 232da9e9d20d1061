/* Where each packet starts depends on the one before. So each byte of a block is first taken for a
 * start and given the next; that map, composed with itself, leads to all true starts at once. */
#include <immintrin.h>

#include "pt/tokens.h"

#define AVX512 __attribute__((target("avx512f,avx512bw,avx512dq,avx512vbmi,bmi,bmi2")))
#define INLINE AVX512 static inline __attribute__((always_inline))

#define LANES        8
#define LONGEST      9              /* of the common packets */
#define STRIDE       (64 - LONGEST) /* so that a block holds each packet that starts in it */
#define BLOCKS       (TOKENS_WINDOW / STRIDE)
#define BLOCK_TOKENS (3 * LANES)
#define FIRST_BYTES  0x0101010101010101U /* of the lanes, as a mask */
#define PLACE_SHIFT  56

/* The packets of a window. The top byte of each is its place in its block. */
struct found {
    _Alignas(64) uint64_t packets[(BLOCKS + 1) * BLOCK_TOKENS];
    size_t count;
    struct {
        size_t first, offset;
    } blocks[BLOCKS];
    size_t block_count;
    size_t end; /* the offset after them */
};

INLINE __m512i at(__m512i map, __m512i places)
{
    return _mm512_permutexvar_epi8(places, map);
}

INLINE __m512i twice(__m512i map)
{
    return at(map, map);
}

INLINE uint64_t tnt_bytes(__m512i bytes)
{
    return _mm512_mask_testn_epi8_mask(_mm512_cmpgt_epu8_mask(bytes, _mm512_set1_epi8(2)), bytes,
                                       _mm512_set1_epi8(1));
}

/* For each byte, that of a token which starts there. */
INLINE __m512i token_lengths(__m512i bytes)
{
    __m512i one = _mm512_set1_epi8(1);
    __m512i by_form = _mm512_set1_epi64(0x0109010707050301);
    __m512i lengths = _mm512_mask_shuffle_epi8(
        one, _mm512_test_epi8_mask(bytes, one), by_form,
        _mm512_and_si512(_mm512_srli_epi16(bytes, 5), _mm512_set1_epi8(7)));
    uint64_t tnts = tnt_bytes(bytes);
    uint64_t run = tnts;
    for (int more = 1; more < TOKEN_TNT_PACKETS; more++) {
        run &= tnts >> more;
        lengths = _mm512_mask_add_epi8(lengths, run, lengths, one);
    }
    return lengths;
}

/* Each map leads from a place to a later one, or to itself from the limit on. */
struct block {
    __m512i bytes;
    __m512i past_pads, next; /* the second past a token, and any PADs after that */
    size_t limit;            /* packets that start there or later are not this block's */
};

#define IN_LANE _mm512_set1_epi64(0x0706050403020100)

INLINE struct block load_block(struct bytes trace, size_t offset)
{
    size_t left = trace.size - MIN(offset, trace.size);
    struct block block = {.limit = STRIDE};
    if (__builtin_expect(left >= sizeof block.bytes, 1)) {
        __builtin_prefetch(trace.data + offset + 4 * TOKENS_WINDOW);
        block.bytes = _mm512_loadu_si512(trace.data + offset);
    } else {
        block.bytes =
            _mm512_maskz_loadu_epi8(((uint64_t)1 << left) - 1, trace.data + trace.size - left);
        block.limit = left - MIN(left, LONGEST);
    }
    __m512i lanes = _mm512_setr_epi32(0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7);
    __m512i places = _mm512_add_epi8(IN_LANE, _mm512_mullo_epi32(lanes, _mm512_set1_epi8(LANES)));
    uint64_t inside = ((uint64_t)1 << block.limit) - 1;
    uint64_t pads = _mm512_mask_testn_epi8_mask(inside, block.bytes, block.bytes);
    block.past_pads =
        twice(twice(twice(_mm512_mask_add_epi8(places, pads, places, _mm512_set1_epi8(1)))));
    block.next = at(block.past_pads,
                    _mm512_mask_add_epi8(places, inside, places, token_lengths(block.bytes)));
    return block;
}

/* Write the packets from `*entry` on, move it past them, and return how many they are. */
INLINE size_t find_in_block(uint64_t *out, struct block block, __m512i *entry)
{
    __m512i next2 = twice(block.next);
    __m512i next4 = twice(next2);
    __m512i next8 = twice(next4);
    __m512i first = at(block.past_pads, *entry);
    __m512i starts = _mm512_mask_permutexvar_epi8(first, 0xff00ff00ff00ff00, first, block.next);
    starts = _mm512_mask_permutexvar_epi8(starts, 0xffff0000ffff0000, starts, next2);
    starts = _mm512_mask_permutexvar_epi8(starts, 0xffffffff00000000, starts, next4);
    *entry = at(at(twice(next8), next8), first);

    size_t count = 0;
#pragma GCC unroll 3
    for (size_t lane = 0; lane < BLOCK_TOKENS; lane += LANES, starts = at(next8, starts)) {
        __m512i packets = at(block.bytes, _mm512_add_epi8(starts, IN_LANE));
        _mm512_storeu_si512(out + lane, _mm512_mask_mov_epi8(packets, FIRST_BYTES << 7, starts));
        count += (size_t)_mm_popcnt_u32(_mm512_cmplt_epu64_mask(
            starts, _mm512_set1_epi64((long long)(block.limit << PLACE_SHIFT))));
    }
    return count;
}

INLINE size_t first_byte(__m512i vector)
{
    return (uint8_t)_mm512_cvtsi512_si32(vector);
}

INLINE void find_packets(struct found *found, struct bytes trace, size_t offset, size_t blocks)
{
    __m512i entry = _mm512_setzero_si512();
    size_t count = 0;
    size_t index = 0;
    /* Each block is loaded a round early, since the CPU does not look that far ahead. */
    for (struct block block = load_block(trace, offset); index < blocks && block.limit; index++) {
        found->blocks[index].first = count;
        found->blocks[index].offset = offset;
        size_t done = block.limit;
        struct block following = load_block(trace, offset + done);
        size_t added = find_in_block(found->packets + count, block, &entry);
        if (__builtin_expect(added == BLOCK_TOKENS, 0)) { /* there may be more */
            done = first_byte(entry);
            following = load_block(trace, offset + done);
        }
        count += added;
        offset += done;
        entry = _mm512_sub_epi8(entry, _mm512_set1_epi8((char)done));
        block = following;
    }
    _mm512_storeu_si512(found->packets + count, _mm512_setzero_si512());
    found->count = count;
    found->block_count = index;
    found->end = offset + first_byte(entry);
}

static size_t offset_of(const struct found *found, size_t packet)
{
    size_t block = found->block_count - 1;
    while (found->blocks[block].first > packet)
        block--;
    return found->blocks[block].offset + (found->packets[packet] >> PLACE_SHIFT);
}

/* `own`, with the bits that `known` lacks from `other`. */
INLINE __m512i fill(__m512i own, __m512i known, __m512i other)
{
    return _mm512_or_si512(own, _mm512_andnot_si512(known, other));
}

#define EARLIER(vector, lanes) _mm512_alignr_epi64(vector, _mm512_setzero_si512(), LANES - (lanes))

/* The last IP after each packet, of which `known` says what bits it has. */
INLINE __m512i expand_ips(__m512i packets, __m512i known, __m512i before)
{
    __m512i ips = _mm512_and_si512(packets, known);
    ips = fill(ips, known, EARLIER(ips, 1));
    known = _mm512_or_si512(known, EARLIER(known, 1));
    ips = fill(ips, known, EARLIER(ips, 2));
    known = _mm512_or_si512(known, EARLIER(known, 2));
    ips = fill(ips, known, EARLIER(ips, 4));
    known = _mm512_or_si512(known, EARLIER(known, 4));
    return fill(ips, known, before);
}

/* The tokens of packets that have no IP. */
INLINE __m512i plain_tokens(__m512i packets)
{
    uint64_t tnts = tnt_bytes(packets) & FIRST_BYTES * ((1 << TOKEN_TNT_PACKETS) - 1);
    return _mm512_maskz_mov_epi8((tnts & ~(tnts + FIRST_BYTES)) | FIRST_BYTES, packets);
}

INLINE __mmask8 rare_packets(__m512i packets, __m512i forms)
{
    static const uint32_t common[] = {TOKENS_COMMON};
    __m512i by_form = _mm512_cvtepu32_epi64(_mm256_loadu_si256((const __m256i *)common));
    __m512i bits = _mm512_rorv_epi32(_mm512_permutexvar_epi64(forms, by_form), packets);
    return _mm512_testn_epi64_mask(bits, _mm512_set1_epi64(1));
}

AVX512 size_t tokens_read_avx512(struct token_reader *reader, size_t window, token *out)
{
    struct found found;
    find_packets(&found, reader->trace, reader->offset, window / STRIDE);
    reader->offset = found.end;
    reader->stopped = found.end + LONGEST >= reader->trace.size;

    __m512i ip_bits = _mm512_setr_epi64(0, TOKEN_IP_BITS(2), TOKEN_IP_BITS(4), TOKEN_IP_BITS(6),
                                        TOKEN_IP_BITS(6), 0, TOKEN_IP_BITS(6), 0);
    __m512i marks = _mm512_set1_epi64((long long)token_of_ip(reader->marks.start));
    token marks_span = (reader->marks.end - reader->marks.start) << TOKEN_IP_SHIFT;
    __m512i marks_size = _mm512_set1_epi64((long long)marks_span);
    __m512i last_ip = _mm512_set1_epi64((long long)reader->last_ip);
    token *end = out;
    __m512i carried = last_ip;
    /* In a loop of their own, these long chains of instructions overlap. */
    __m512i all_ips[COUNT_OF(found.packets) / LANES];
    for (size_t first = 0; first < found.count; first += LANES) {
        __m512i packets = _mm512_load_si512(found.packets + first);
        __m512i known =
            _mm512_maskz_permutexvar_epi64(_mm512_test_epi64_mask(packets, _mm512_set1_epi64(1)),
                                           _mm512_srli_epi64(packets, 5), ip_bits);
        all_ips[first / LANES] = expand_ips(packets, known, carried);
        carried = _mm512_permutexvar_epi64(_mm512_set1_epi64(LANES - 1), all_ips[first / LANES]);
    }
    for (size_t first = 0; first < found.count; first += LANES) {
        __m512i packets = _mm512_load_si512(found.packets + first);
        __m512i forms = _mm512_srli_epi64(packets, 5);
        __mmask8 with_ip =
            _mm512_mask_test_epi64_mask(_mm512_test_epi64_mask(packets, _mm512_set1_epi64(1)),
                                        packets, _mm512_set1_epi64(0xe0));
        __m512i ips = all_ips[first / LANES];
        __m512i tokens =
            _mm512_mask_or_epi64(plain_tokens(packets), with_ip, ips,
                                 _mm512_and_si512(packets, _mm512_set1_epi64(TOKEN_KIND_BITS)));
        __mmask8 kept = _mm512_test_epi64_mask(tokens, tokens);
        _mm512_storeu_si512(end, _mm512_maskz_compress_epi64(kept, tokens));
        unsigned stops = rare_packets(packets, forms) |
                         _mm512_cmplt_epu64_mask(_mm512_sub_epi64(tokens, marks), marks_size);
        if (stops) {
            unsigned lane = _tzcnt_u32(stops);
            end += _mm_popcnt_u32(_bzhi_u32(kept, lane));
            last_ip = lane ? _mm512_permutexvar_epi64(_mm512_set1_epi64(lane - 1), ips) : last_ip;
            reader->offset = offset_of(&found, first + lane);
            reader->stopped = true;
            break;
        }
        end += _mm_popcnt_u32(kept);
        last_ip = _mm512_permutexvar_epi64(_mm512_set1_epi64(LANES - 1), ips);
    }
    reader->last_ip = (token)_mm_cvtsi128_si64(_mm512_castsi512_si128(last_ip));
    return (size_t)(end - out);
}
