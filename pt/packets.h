/* packets.h: writes single packets through libipt's encoder, with the noise of that level: padding,
 * timing, IP compression, partial and long TNTs, and deferred TIPs. */
#pragma once
#include "pt/noise.h"
#include "util/rng.h"

#define LONG_TNT_BITS 47
#define DEFERRED_TIPS 8

typedef void packet_sink(void *context, struct bytes packets);

struct packets {
    const struct noise *noise;
    struct rng rng;
    packet_sink *sink;
    void *context;
    struct pt_encoder *encoder;
    uint8_t buffer[4096];

    uint64_t last_ip;
    struct pt_packet_tnt results; /* not sent yet */
    uint64_t deferred[DEFERRED_TIPS];
    unsigned deferred_count;
};

/* `packets` must not move afterwards. */
void packets_init(struct packets *packets, const struct noise *noise, packet_sink *sink,
                  void *context);
void packets_free(struct packets *packets);

/* True once in `rate` calls, or never if it is 0. */
static inline bool packets_chance(struct packets *packets, unsigned rate)
{
    return rate && !rng_below(&packets->rng, rate);
}

void packets_result(struct packets *packets, bool taken);
/* The TIP of an indirect jump or call, which may wait behind later results. */
void packets_deferrable_tip(struct packets *packets, uint64_t ip);

/* Each of these first sends all that is waiting. */
void packets_ip(struct packets *packets, enum pt_packet_type type, uint64_t ip);
/* One with no payload, a TIP.PGD with no IP, a CBR, a VMCS, a PIP or MODE.Exec for 64 bits. */
void packets_plain(struct packets *packets, enum pt_packet_type type);
void packets_tsx(struct packets *packets, struct pt_packet_mode_tsx state);
/* Hand everything to the sink. */
void packets_flush(struct packets *packets);
