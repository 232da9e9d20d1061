#include "pt/decoder.h"

#include <emmintrin.h>

#include "pt/memo.h"
#include "pt/reference.h"
#include "pt/replay.h"
#include "util/alloc.h"

#define LONGEST_PACKET 16
#define PARSED_LIMIT   16

struct decoder {
    struct memo memo;
    const struct recording *recording;
    uint64_t image_version; /* that the memo holds for */
    /* libipt's decoder is tied to one buffer, so packets are copied to it. */
    struct pt_packet_decoder *parser;
    uint8_t packet[2 * LONGEST_PACKET];
    struct parsed {
        __m128i bytes;
        int mask; /* a bit for each that belongs to the packet */
        struct pt_packet packet;
    } parsed[PARSED_LIMIT]; /* its latest answers */
    size_t parsed_count;
    struct replay replay;
};

/* One pass over a trace. */
struct pass {
    struct decoder *decoder;
    struct replay_cursor cursor;
    struct pt_packet_tnt backlog; /* the part of a long TNT that lies past a deferred TIP */
    struct decoded result;
};

struct decoder *decoder_create(struct image *image, const struct recording *recording,
                               size_t memo_limit)
{
    struct decoder *decoder = alloc_zeroed(1, sizeof *decoder);
    memo_init(&decoder->memo, image, memo_limit);
    replay_init(&decoder->replay, &decoder->memo, tokens_best_reader());
    decoder->recording = recording;
    decoder->image_version = image->version;
    struct pt_config config = recording_config(recording, decoder->packet, sizeof decoder->packet);
    decoder->parser = pt_pkt_alloc_decoder(&config);
    if (!decoder->parser)
        abort();
    return decoder;
}

void decoder_destroy(struct decoder *decoder)
{
    pt_pkt_free_decoder(decoder->parser);
    memo_free(&decoder->memo);
    free(decoder);
}

static bool step(struct pass *pass, token packet)
{
    struct memo *memo = &pass->decoder->memo;
    struct memo_slot *slot;
    if (!memo_find(memo->index, pass->cursor.state, memo_state_hash(pass->cursor.state), packet,
                   &slot))
        slot = memo_learn(memo, pass->cursor.state, packet);
    if (!slot)
        return false;
    pass->cursor.state = memo_take(memo, slot->step);
    if (token_kind(packet) <= TOKEN_FUP)
        pass->cursor.open_edge = memo_open_edge(memo, slot->step);
    return true;
}

static bool spend_backlog(struct pass *pass)
{
    struct pt_packet_tnt *backlog = &pass->backlog;
    while (backlog->bit_size && !walk_waits(pass->cursor.state)) {
        unsigned count = MIN(backlog->bit_size, TOKEN_TNT_BITS);
        uint64_t stop = (uint64_t)1 << count;
        backlog->bit_size -= count;
        if (!step(pass, (stop | (backlog->payload >> backlog->bit_size & (stop - 1))) << 1))
            return false;
    }
    return true;
}

/* `last_ip` after a packet that has an IP. */
static token expand_ip(token last_ip, struct pt_packet_ip packet)
{
    uint64_t fresh = packet.ipc == pt_ipc_update_16   ? UINT16_MAX
                     : packet.ipc == pt_ipc_update_32 ? UINT32_MAX
                                                      : UINT64_MAX >> 16;
    return (last_ip & ~(fresh << TOKEN_IP_SHIFT)) | (packet.ip & fresh) << TOKEN_IP_SHIFT;
}

static bool step_ip(struct pass *pass, enum token_kind kind, struct pt_packet_ip packet)
{
    if (packet.ipc == pt_ipc_suppressed)
        return kind == TOKEN_DISABLE && step(pass, TOKEN_DISABLE);
    pass->cursor.reader.last_ip = expand_ip(pass->cursor.reader.last_ip, packet);
    return step(pass, pass->cursor.reader.last_ip | kind);
}

static bool has_ip(const struct pt_packet *packet)
{
    return (packet->type == ppt_tip || packet->type == ppt_tip_pge || packet->type == ppt_tip_pgd ||
            packet->type == ppt_fup) &&
           packet->payload.ip.ipc != pt_ipc_suppressed;
}

/* The address of the mark that the packet leads to, or 0. */
static uint64_t mark_of(const struct pass *pass, const struct pt_packet *packet)
{
    if (!has_ip(packet) || (packet->type != ppt_tip && packet->type != ppt_tip_pgd))
        return 0;
    token ip = expand_ip(pass->cursor.reader.last_ip, packet->payload.ip);
    uint64_t address = image_canonical(ip >> TOKEN_IP_SHIFT);
    return address_range_holds(pass->decoder->recording->marks, address) ? address : 0;
}

/* Tracing is on after a mark, unless the filter has left it out. */
static bool start_at_mark(struct pass *pass, const struct pt_packet *packet)
{
    pass->cursor.reader.last_ip = expand_ip(pass->cursor.reader.last_ip, packet->payload.ip);
    return packet->type == ppt_tip_pgd || step(pass, pass->cursor.reader.last_ip | TOKEN_ENABLE);
}

static bool step_mode(struct pass *pass, struct pt_packet_mode mode)
{
    if (mode.leaf == pt_mol_exec)
        return pt_get_exec_mode(&mode.bits.exec) == ptem_64bit;
    /* An abort is an ordinary event, unless the branch before it may be wrong. */
    if (mode.bits.tsx.abrt)
        return !recording_errata(&pass->decoder->recording->cpu).bdm64;
    return step(pass, TOKEN_STATUS);
}

/* libipt does not tell where a branch went if nothing is known after it. */
static void close_at_gap(struct pass *pass)
{
    if (pass->cursor.open_edge != EDGE_NONE)
        memo_retract(&pass->decoder->memo, pass->cursor.open_edge);
    pass->cursor.open_edge = EDGE_NONE;
}

static bool step_packet(struct pass *pass, const struct pt_packet *packet)
{
    switch (packet->type) {
    case ppt_tnt_8:
    case ppt_tnt_64:
        if (walk_waits(pass->cursor.state))
            return false;
        pass->backlog = packet->payload.tnt;
        return spend_backlog(pass);
    case ppt_tip:
        return step_ip(pass, TOKEN_TIP, packet->payload.ip) && spend_backlog(pass);
    case ppt_tip_pge:
        return step_ip(pass, TOKEN_ENABLE, packet->payload.ip);
    case ppt_tip_pgd:
        return step_ip(pass, TOKEN_DISABLE, packet->payload.ip);
    case ppt_fup:
        return step_ip(pass, TOKEN_FUP, packet->payload.ip);
    case ppt_mode:
        return step_mode(pass, packet->payload.mode);
    case ppt_psb:
        pass->cursor.reader.last_ip = TOKEN_HAS_IP;
        return step(pass, TOKEN_PSB);
    case ppt_psbend:
        return step(pass, TOKEN_PSB_END);
    case ppt_ovf:
        close_at_gap(pass);
        pass->result.overflows++;
        pass->cursor.reader.last_ip = TOKEN_HAS_IP;
        pass->backlog.bit_size = 0;
        return step(pass, TOKEN_OVERFLOW);
    case ppt_cbr:
    case ppt_tsc:
    case ppt_tma:
    case ppt_mtc:
    case ppt_cyc:
    case ppt_pip:
    case ppt_vmcs:
    case ppt_mnt:
        return true;
    default:
        return false;
    }
}

/* Whether a packet that starts with this byte needs a second to say what it is. */
static bool is_extended(uint8_t first)
{
    return first == 0x02 || first == 0x99;
}

/* What libipt makes of the packet at `start`, where LONGEST_PACKET bytes can be read. Its size is 0
 * if there is none. */
static const struct pt_packet *parse(struct decoder *decoder, const uint8_t *start)
{
    /* The packets of a PSB+ come again and again, and a search is quicker here than a hash. */
    __m128i bytes = _mm_loadu_si128((const __m128i *)start);
    for (const struct parsed *old = decoder->parsed; old < decoder->parsed + decoder->parsed_count;
         old++)
        if ((_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, old->bytes)) & old->mask) == old->mask)
            return &old->packet;

    decoder->parsed_count %= PARSED_LIMIT;
    struct parsed *parsed = &decoder->parsed[decoder->parsed_count];
    memcpy(decoder->packet, start, LONGEST_PACKET);
    pt_pkt_sync_set(decoder->parser, 0);
    if (pt_pkt_next(decoder->parser, &parsed->packet, sizeof parsed->packet) <= 0)
        parsed->packet.size = 0;
    parsed->bytes = bytes;
    parsed->mask = (1 << parsed->packet.size) - 1;
    decoder->parsed_count += parsed->packet.size && is_extended(*start);
    return &parsed->packet;
}

static const struct pt_packet *parse_at(struct decoder *decoder, struct bytes trace, size_t offset)
{
    const uint8_t *start = trace.data + offset;
    uint8_t padded[LONGEST_PACKET] = {0};
    if (trace.size - offset < LONGEST_PACKET)
        start = memcpy(padded, start, trace.size - offset);
    return parse(decoder, start);
}

/* Take the packet at the cursor, unless it is the next mark. */
static bool take_packet(struct pass *pass)
{
    struct bytes trace = pass->cursor.reader.trace;
    size_t offset = pass->cursor.reader.offset;
    size_t left = trace.size - offset;
    const struct pt_packet *packet = parse_at(pass->decoder, trace, offset);
    if (!packet->size || packet->size > left) { /* a full buffer may cut the last one short */
        pass->cursor.reader.offset = trace.size;
        return packet->size || (left < LONGEST_PACKET && trace.data[offset] == 0x02);
    }
    uint64_t mark = mark_of(pass, packet);
    if (mark && offset) {
        pass->result.mark = mark;
        return true;
    }
    pass->cursor.reader.offset += packet->size;
    return mark ? start_at_mark(pass, packet) : step_packet(pass, packet);
}

/* Returns whether a packet is left. */
static bool skip_pads(struct token_reader *reader)
{
    size_t offset = reader->offset;
    while (offset < reader->trace.size && !reader->trace.data[offset])
        offset++;
    reader->offset = offset;
    return offset < reader->trace.size;
}

static struct token_reader *rewind_to(struct pass *pass, struct bytes trace)
{
    pass->cursor = (struct replay_cursor){
        {trace, pass->decoder->recording->marks, .last_ip = TOKEN_HAS_IP}, .open_edge = EDGE_NONE};
    pass->backlog.bit_size = 0;
    pass->result.mark = 0;
    return &pass->cursor.reader;
}

/* False if the memo cannot vouch for the trace. */
static bool run_memo(struct pass *pass, struct bytes trace)
{
    struct token_reader *reader = rewind_to(pass, trace);
    pass->result = (struct decoded){0};
    while (!pass->result.mark && skip_pads(reader)) {
        /* A first packet is most often a mark. */
        bool may_be_common = reader->offset && !is_extended(trace.data[reader->offset]);
        if (may_be_common && !pass->backlog.bit_size &&
            !replay_common(&pass->decoder->replay, &pass->cursor))
            return false;
        if (skip_pads(reader) && !take_packet(pass))
            return false;
    }
    close_at_gap(pass);
    pass->result.phrases = pass->cursor.phrases;
    pass->result.size = reader->offset;
    return true;
}

/* Find the next mark by the packets alone. */
static void find_mark(struct pass *pass, struct bytes trace)
{
    struct token_reader *reader = rewind_to(pass, trace);
    while (skip_pads(reader)) {
        const struct pt_packet *packet = parse_at(pass->decoder, trace, reader->offset);
        if (!packet->size || packet->size > trace.size - reader->offset) {
            reader->offset++;
            continue;
        }
        if (reader->offset && (pass->result.mark = mark_of(pass, packet)))
            break;
        if (has_ip(packet))
            reader->last_ip = expand_ip(reader->last_ip, packet->payload.ip);
        else if (packet->type == ppt_psb || packet->type == ppt_ovf)
            reader->last_ip = TOKEN_HAS_IP;
        reader->offset += packet->size;
    }
    pass->result.size = reader->offset;
}

static void run_libipt(struct pass *pass, struct bytes trace, struct counts *counts)
{
    const struct recording *recording = pass->decoder->recording;
    find_mark(pass, trace);
    pass->result.unreadable = 0;
    if (recording->code_in_doubt) {
        pass->result.errors = 1;
        return;
    }
    struct bytes part = {trace.data, pass->result.size};
    struct reference_totals totals =
        reference_decode(pass->decoder->memo.walk.image, recording, part, counts);
    pass->result.overflows = totals.overflows;
    pass->result.errors = totals.errors;
    pass->result.by_libipt = true;
}

struct decoded decoder_run(struct decoder *decoder, struct bytes trace, struct counts *counts)
{
    struct memo *memo = &decoder->memo;
    struct image *image = memo->walk.image;
    if (decoder->image_version != image->version)
        memo_forget(memo);
    decoder->image_version = image->version;

    struct pass pass = {.decoder = decoder};
    uint64_t learned = memo->learned;
    bool deferred = memo->walk.defers;
    bool sure = run_memo(&pass, trace);
    if (memo->walk.defers != deferred) {
        memo_finish(memo, NULL);
        memo_forget(memo);
        sure = run_memo(&pass, trace);
    }
    pass.result.unreadable = memo_finish(memo, sure ? counts : NULL);
    pass.result.misses = memo->learned - learned;
    if (!sure)
        run_libipt(&pass, trace, counts);
    return pass.result;
}
