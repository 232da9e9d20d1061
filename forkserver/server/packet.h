/* packet.h: the TCP segment or UDP datagram in a captured frame. */
#pragma once
#include "forkserver/common/sockets.h"

struct endpoint {
    uint8_t host[16];
    uint16_t port;
};

struct packet {
    enum transport transport;
    struct endpoint from, to;
    struct bytes payload;
    bool syn, ack;
    uint32_t sequence;
};

/* `link` is a DLT_ value of libpcap. Returns false if the frame holds neither, or only a part. */
bool packet_parse(struct packet *packet, int link, struct bytes frame);
