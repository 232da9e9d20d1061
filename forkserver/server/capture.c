#include "forkserver/server/capture.h"

#include <pcap/pcap.h>
#include <string.h>

#include "forkserver/server/packet.h"
#include "util/alloc.h"

#define FLOW_LIMIT 4096

struct segment {
    uint64_t offset; /* in the client's stream; for a datagram, its number */
    struct bytes data;
};

struct flow {
    enum transport transport;
    struct endpoint client, server;
    bool has_start;
    uint32_t start; /* the sequence number of the client's first byte */
    ARRAY(struct segment) segments;
};

typedef ARRAY(struct flow) flow_list;

/* NULL if it is no capture. */
static pcap_t *open_capture(struct bytes content)
{
    char why[PCAP_ERRBUF_SIZE];
    FILE *file = content.size ? fmemopen((void *)content.data, content.size, "r") : NULL;
    pcap_t *capture = file ? pcap_fopen_offline(file, why) : NULL;
    if (file && !capture)
        fclose(file);
    return capture;
}

bool capture_is_one(struct bytes content)
{
    pcap_t *capture = open_capture(content);
    if (capture)
        pcap_close(capture);
    return capture;
}

static bool are_same(const struct endpoint *a, const struct endpoint *b)
{
    return a->port == b->port && memcmp(a->host, b->host, sizeof a->host) == 0;
}

/* The latest flow that the packet belongs to, or NULL. */
static struct flow *find_flow(const flow_list *flows, const struct packet *packet)
{
    for (size_t i = flows->count; i--;) {
        struct flow *flow = &flows->items[i];
        bool there = are_same(&flow->client, &packet->from) && are_same(&flow->server, &packet->to);
        bool back = are_same(&flow->client, &packet->to) && are_same(&flow->server, &packet->from);
        if (flow->transport == packet->transport && (there || back))
            return flow;
    }
    return NULL;
}

/* For the first packet of a flow. A capture may have missed how a connection began. */
static bool comes_from_client(const struct packet *packet, const struct service *service)
{
    if (packet->syn)
        return !packet->ack;
    if (packet->to.port == service->port || packet->from.port == service->port)
        return packet->to.port == service->port;
    return packet->transport == TRANSPORT_UDP || packet->from.port > packet->to.port;
}

static void take_packet(flow_list *flows, const struct packet *packet,
                        const struct service *service)
{
    struct flow *flow = find_flow(flows, packet);
    bool opens = packet->syn && !packet->ack;
    if (!flow || (opens && flow->segments.count)) {
        if (flows->count == FLOW_LIMIT)
            return;
        bool forward = comes_from_client(packet, service);
        array_push(flows, (struct flow){packet->transport, forward ? packet->from : packet->to,
                                        forward ? packet->to : packet->from});
        flow = &flows->items[flows->count - 1];
    }
    if (!are_same(&flow->client, &packet->from))
        return;
    uint32_t sequence = packet->sequence + packet->syn;
    if (!flow->has_start)
        flow->start = sequence;
    flow->has_start = true;
    struct bytes payload = packet->payload;
    int64_t offset = flow->transport == TRANSPORT_TCP ? (int32_t)(sequence - flow->start)
                                                      : (int64_t)flow->segments.count;
    if (payload.size && offset >= 0) {
        payload.data = alloc_copy(payload.data, payload.size);
        array_push(&flow->segments, (struct segment){(uint64_t)offset, payload});
    }
}

/* Each segment is a message, less what was sent before. */
static message_buffer session_of(struct flow *flow)
{
    message_buffer session = {0};
    array_sort(flow->segments.items, flow->segments.count, sizeof(struct segment));
    uint64_t end = 0;
    array_each (segment, &flow->segments) {
        struct bytes data = segment->data;
        size_t repeated = flow->transport == TRANSPORT_TCP ? end - MIN(end, segment->offset) : 0;
        if (repeated >= data.size)
            continue;
        sessions_add_message(&session, (struct bytes){data.data + repeated, data.size - repeated});
        end = segment->offset + data.size;
    }
    return session;
}

/* How well a flow fits the service; 0 if it is of no use. */
static int fit_of(const struct flow *flow, const struct service *service)
{
    if (!flow->segments.count)
        return 0;
    if (flow->transport != service->transport)
        return service->transport == TRANSPORT_UNIX;
    return flow->server.port == service->port ? 2 : 1;
}

void capture_read(struct bytes content, const struct service *service, session_list *sessions)
{
    pcap_t *capture = open_capture(content);
    if (!capture)
        return;
    flow_list flows = {0};
    struct pcap_pkthdr *header;
    const uint8_t *frame;
    while (pcap_next_ex(capture, &header, &frame) == 1) {
        struct packet packet;
        if (packet_parse(&packet, pcap_datalink(capture), (struct bytes){frame, header->caplen}))
            take_packet(&flows, &packet, service);
    }
    pcap_close(capture);

    int best = 1;
    array_each (flow, &flows)
        best = MAX(best, fit_of(flow, service));
    array_each (flow, &flows) {
        if (fit_of(flow, service) == best)
            array_push(sessions, session_of(flow));
        array_each (segment, &flow->segments)
            free((void *)segment->data.data);
        array_free(&flow->segments);
    }
    array_free(&flows);
}
