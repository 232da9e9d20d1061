#include "pt/packets.h"

#include <stdlib.h>

#define SHORT_TNT_BITS 6
#define LONGEST_PAD    7
#define ROOM           64 /* for a packet and its noise */

void packets_init(struct packets *packets, const struct noise *noise, packet_sink *sink,
                  void *context)
{
    *packets =
        (struct packets){.noise = noise, .rng = {noise->seed}, .sink = sink, .context = context};
    struct pt_config config =
        recording_config(&(struct recording){0}, packets->buffer, sizeof packets->buffer);
    packets->encoder = pt_alloc_encoder(&config);
    if (!packets->encoder)
        abort();
}

void packets_free(struct packets *packets)
{
    pt_free_encoder(packets->encoder);
}

static void drain_past(struct packets *packets, size_t limit)
{
    uint64_t size = 0;
    pt_enc_get_offset(packets->encoder, &size);
    if (size > limit) {
        packets->sink(packets->context, (struct bytes){packets->buffer, size});
        pt_enc_sync_set(packets->encoder, 0);
    }
}

static struct pt_packet timing_packet(struct rng *rng)
{
    uint64_t value = rng_next(rng);
    switch (value % 3) {
    case 0:
        return (struct pt_packet){ppt_tsc, .payload.tsc = {value >> 8}};
    case 1:
        return (struct pt_packet){ppt_mtc, .payload.mtc = {(uint8_t)(value >> 8)}};
    default: /* short of the values that look like an overflow, by erratum SKD007 */
        return (struct pt_packet){ppt_cyc, .payload.cyc = {value >> 8 & 0x1ff}};
    }
}

static void pad(struct packets *packets, unsigned rate)
{
    if (packets_chance(packets, rate))
        for (uint64_t pads = 1 + rng_below(&packets->rng, LONGEST_PAD); pads--;)
            pt_enc_next(packets->encoder, &(struct pt_packet){ppt_pad});
}

static void put(struct packets *packets, struct pt_packet packet)
{
    drain_past(packets, sizeof packets->buffer - ROOM);
    if (packet.type != ppt_tnt_8)
        pad(packets, packets->noise->alignment);
    pt_enc_next(packets->encoder, &packet);
    if (packets_chance(packets, packets->noise->timing)) {
        struct pt_packet timing = timing_packet(&packets->rng);
        pt_enc_next(packets->encoder, &timing);
    }
    pad(packets, packets->noise->pad);
}

static void put_ip(struct packets *packets, enum pt_packet_type type, uint64_t ip)
{
    /* From the shortest on. Addresses are user ones, whose top 16 bits are always zero. */
    static const enum pt_ip_compression forms[] = {pt_ipc_update_16, pt_ipc_update_32,
                                                   pt_ipc_sext_48, pt_ipc_update_48, pt_ipc_full};
    uint64_t changed = ip ^ packets->last_ip;
    size_t form = (changed > UINT16_MAX) + (changed > UINT32_MAX);
    if (packets_chance(packets, packets->noise->wide_ip))
        form += rng_below(&packets->rng, COUNT_OF(forms) - form);
    packets->last_ip = ip;
    put(packets, (struct pt_packet){type, .payload.ip = {forms[form], ip}});
}

static void send_waiting(struct packets *packets)
{
    struct pt_packet_tnt results = packets->results;
    if (results.bit_size)
        put(packets, (struct pt_packet){results.bit_size > SHORT_TNT_BITS ? ppt_tnt_64 : ppt_tnt_8,
                                        .payload.tnt = results});
    for (unsigned i = 0; i < packets->deferred_count; i++)
        put_ip(packets, ppt_tip, packets->deferred[i]);
    packets->results = (struct pt_packet_tnt){0};
    packets->deferred_count = 0;
}

void packets_result(struct packets *packets, bool taken)
{
    packets->results.payload = packets->results.payload << 1 | taken;
    if (++packets->results.bit_size ==
            (packets->noise->long_tnt ? LONG_TNT_BITS : SHORT_TNT_BITS) ||
        packets_chance(packets, packets->noise->partial_tnt))
        send_waiting(packets);
}

void packets_deferrable_tip(struct packets *packets, uint64_t ip)
{
    packets->deferred[packets->deferred_count++] = ip;
    if (!packets->noise->defers_tips || !packets->results.bit_size ||
        packets->deferred_count == DEFERRED_TIPS)
        send_waiting(packets);
}

void packets_ip(struct packets *packets, enum pt_packet_type type, uint64_t ip)
{
    send_waiting(packets);
    put_ip(packets, type, ip);
}

void packets_plain(struct packets *packets, enum pt_packet_type type)
{
    send_waiting(packets);
    struct pt_packet packet = {type};
    if (type == ppt_cbr)
        packet.payload.cbr.ratio = (uint8_t)(8 + rng_below(&packets->rng, 40));
    if (type == ppt_mode)
        packet.payload.mode.bits.exec = pt_set_exec_mode(ptem_64bit);
    if (type == ppt_psb || type == ppt_ovf)
        packets->last_ip = 0;
    put(packets, packet);
}

void packets_tsx(struct packets *packets, struct pt_packet_mode_tsx state)
{
    send_waiting(packets);
    put(packets, (struct pt_packet){ppt_mode, .payload.mode = {pt_mol_tsx, .bits.tsx = state}});
}

void packets_flush(struct packets *packets)
{
    send_waiting(packets);
    drain_past(packets, 0);
}
