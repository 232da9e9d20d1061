#include "forkserver/common/client.h"

#include <errno.h>

#include "forkserver/common/messages.h"
#include "util/clock.h"

#define PATIENCE_NS    (3 * NS_PER_SECOND) /* for the server to accept, to read or to close */
#define GRACE_NS       (20 * NS_PER_MS)    /* for an answer, which not every message gets */
#define WAIT_LIMIT     256
#define RECEIVE_LIMIT  (16 * MIB) /* some servers never stop talking */
#define DATAGRAM_LIMIT 65507

static enum client_step acted(struct client *client)
{
    client->is_waiting = false;
    return CLIENT_ACTED;
}

/* Whether to let the next deadline pass, with `limit_ns` and `limit` deadlines for one wait. */
static bool may_wait(struct client *client, uint64_t now, uint64_t wait_ns, uint64_t limit_ns,
                     unsigned limit)
{
    if (!client->is_waiting) {
        client->since = client->until = now;
        client->waits = 0;
        client->is_waiting = true;
    }
    if (wait_ns != CLIENT_NO_DEADLINE && now < client->until)
        return true;
    if (wait_ns > limit_ns || now - client->since > limit_ns - wait_ns || client->waits >= limit)
        return false;
    client->waits++;
    client->until = now + wait_ns;
    return true;
}

static enum client_step wait_or_give_up(struct client *client, uint64_t now, uint64_t wait_ns)
{
    return may_wait(client, now, wait_ns, PATIENCE_NS, WAIT_LIMIT) ? CLIENT_WAITS : CLIENT_DONE;
}

/* Returns whether anything has come. */
static bool take_answers(struct client *client)
{
    struct line *line = client->line;
    size_t before = client->received;
    while (!client->server_closed && client->received < RECEIVE_LIMIT) {
        long size = line->receive(line);
        if (size <= 0) {
            client->server_closed = size != -EAGAIN && line->has_connection;
            break;
        }
        client->received += (size_t)size;
    }
    client->unanswered &= client->received == before;
    return client->received > before;
}

static enum client_step hang_up(struct client *client)
{
    client->line->hang_up(client->line);
    client->has_hung_up = true;
    return acted(client);
}

static enum client_step send_more(struct client *client)
{
    struct line *line = client->line;
    struct bytes *unsent = &client->unsent;
    if (!line->is_stream)
        unsent->size = MIN(unsent->size, DATAGRAM_LIMIT);
    long sent = line->send(line, *unsent);
    size_t done = sent < 0 ? unsent->size : (size_t)sent;
    *unsent = (struct bytes){unsent->data + done, unsent->size - done};
    client->unanswered = true;
    return acted(client);
}

/* The server has read all that it was sent. */
static enum client_step go_on(struct client *client, uint64_t now, uint64_t wait_ns)
{
    if (client->unsent.size)
        return send_more(client);
    if (client->unanswered && may_wait(client, now, wait_ns, GRACE_NS, WAIT_LIMIT))
        return CLIENT_WAITS;
    /* On a connection, an empty message would be nothing at all, or look like the end. */
    while (messages_next(&client->rest, &client->unsent))
        if (client->unsent.size || !client->line->has_connection)
            return send_more(client);
    if (client->line->has_connection)
        return hang_up(client);
    /* Nothing shows when the server is done with the last datagram, but an answer. */
    bool waits = client->unanswered && may_wait(client, now, wait_ns, PATIENCE_NS, 1);
    return waits ? CLIENT_WAITS : CLIENT_DONE;
}

enum client_step client_step(struct client *client, uint64_t now, uint64_t wait_ns)
{
    struct line *line = client->line;
    if (!client->is_open) {
        enum line_state state = line->connect(line);
        if (state != LINE_OPEN)
            return state == LINE_KNOCKED ? acted(client) : wait_or_give_up(client, now, wait_ns);
        client->is_open = true;
        client->is_waiting = false;
    }
    /* The server may have been waiting for room to write. */
    if (take_answers(client))
        return client->received < RECEIVE_LIMIT ? CLIENT_ACTED : CLIENT_DONE;
    if (client->server_closed)
        return client->has_hung_up ? CLIENT_DONE : hang_up(client);
    if (client->has_hung_up || line->is_unread(line))
        return wait_or_give_up(client, now, wait_ns);
    return go_on(client, now, wait_ns);
}
