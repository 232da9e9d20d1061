#include "forkserver/server/packet.h"

#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <pcap/dlt.h>
#include <pcap/sll.h>
#include <string.h>

#define VLAN_TAG_SIZE 4

static bool skip(struct bytes *rest, size_t size)
{
    if (size > rest->size)
        return false;
    *rest = (struct bytes){rest->data + size, rest->size - size};
    return true;
}

static bool peek(struct bytes rest, void *header, size_t size)
{
    if (size <= rest.size)
        memcpy(header, rest.data, size);
    return size <= rest.size;
}

/* Skip a header of `size` bytes that has an Ethernet type at `place`, and any VLAN tags. */
static bool skip_to_ip(struct bytes *frame, size_t size, size_t place)
{
    const uint8_t *header = frame->data;
    if (!skip(frame, size))
        return false;
    unsigned type = (unsigned)header[place] << 8 | header[place + 1];
    if (type == ETH_P_8021Q || type == ETH_P_8021AD)
        return skip_to_ip(frame, VLAN_TAG_SIZE, VLAN_TAG_SIZE - ETHER_TYPE_LEN);
    return type == ETHERTYPE_IP || type == ETHERTYPE_IPV6;
}

static bool skip_link(struct bytes *frame, int link)
{
    switch (link) {
    case DLT_EN10MB:
        return skip_to_ip(frame, ETHER_HDR_LEN, offsetof(struct ether_header, ether_type));
    case DLT_LINUX_SLL:
        return skip_to_ip(frame, SLL_HDR_LEN, offsetof(struct sll_header, sll_protocol));
    case DLT_LINUX_SLL2:
        return skip_to_ip(frame, SLL2_HDR_LEN, offsetof(struct sll2_header, sll2_protocol));
    case DLT_NULL:
    case DLT_LOOP:
        return skip(frame, sizeof(uint32_t));
    default:
        return link == DLT_RAW || link == DLT_IPV4 || link == DLT_IPV6;
    }
}

/* This and the next leave the IP packet's payload in `packet`, and return its protocol or -1. A
 * length of 0 stands for a segment that the network card was still to cut up. */
static int parse_v4(struct packet *packet, struct bytes rest)
{
    struct ip header;
    if (!peek(rest, &header, sizeof header) || ntohs(header.ip_off) & (IP_MF | IP_OFFMASK))
        return -1;
    memcpy(packet->from.host, &header.ip_src, sizeof header.ip_src);
    memcpy(packet->to.host, &header.ip_dst, sizeof header.ip_dst);
    if (header.ip_len)
        rest.size = MIN(rest.size, ntohs(header.ip_len));
    packet->payload = rest;
    return skip(&packet->payload, header.ip_hl * sizeof(uint32_t)) ? header.ip_p : -1;
}

static int parse_v6(struct packet *packet, struct bytes rest)
{
    struct ip6_hdr header;
    if (!peek(rest, &header, sizeof header) || !skip(&rest, sizeof header))
        return -1;
    memcpy(packet->from.host, &header.ip6_src, sizeof header.ip6_src);
    memcpy(packet->to.host, &header.ip6_dst, sizeof header.ip6_dst);
    if (header.ip6_plen)
        rest.size = MIN(rest.size, ntohs(header.ip6_plen));
    int next = header.ip6_nxt;
    while (next == IPPROTO_HOPOPTS || next == IPPROTO_ROUTING || next == IPPROTO_DSTOPTS) {
        struct ip6_ext extension;
        if (!peek(rest, &extension, sizeof extension) ||
            !skip(&rest, (extension.ip6e_len + 1U) * sizeof(uint64_t)))
            return -1;
        next = extension.ip6e_nxt;
    }
    packet->payload = rest;
    return next;
}

static bool parse_tcp(struct packet *packet)
{
    struct tcphdr header;
    if (!peek(packet->payload, &header, sizeof header))
        return false;
    packet->transport = TRANSPORT_TCP;
    packet->from.port = ntohs(header.th_sport);
    packet->to.port = ntohs(header.th_dport);
    packet->syn = header.th_flags & TH_SYN;
    packet->ack = header.th_flags & TH_ACK;
    packet->sequence = ntohl(header.th_seq);
    return skip(&packet->payload, header.th_off * sizeof(uint32_t));
}

static bool parse_udp(struct packet *packet)
{
    struct udphdr header;
    if (!peek(packet->payload, &header, sizeof header))
        return false;
    packet->transport = TRANSPORT_UDP;
    packet->from.port = ntohs(header.uh_sport);
    packet->to.port = ntohs(header.uh_dport);
    return skip(&packet->payload, sizeof header);
}

bool packet_parse(struct packet *packet, int link, struct bytes frame)
{
    *packet = (struct packet){0};
    if (!skip_link(&frame, link) || !frame.size)
        return false;
    int protocol =
        frame.data[0] >> 4 == IPVERSION ? parse_v4(packet, frame) : parse_v6(packet, frame);
    if (protocol == IPPROTO_TCP)
        return parse_tcp(packet);
    return protocol == IPPROTO_UDP && parse_udp(packet);
}
