/* client.h: how the client of a server behaves, in a worker's run and in a plain one. Freestanding.
 *
 * It acts only when every thread of the server waits. It connects, and sends each message once the
 * server has read the one before. After the last, or when the server closes, it hangs up. Time
 * passes only while the server owes it something, and then for a few seconds at most. */
#pragma once
#include "util/base.h"

#define CLIENT_NO_DEADLINE UINT64_MAX

enum line_state {
    LINE_CLOSED,  /* nothing listens yet, or nothing has accepted */
    LINE_KNOCKED, /* the server can now see that a connection waits */
    LINE_OPEN,
};

/* The client's way to the server. No call blocks. */
struct line {
    enum line_state (*connect)(struct line *line);
    /* These give a count of bytes or -errno, as recv() and send() do. */
    long (*receive)(struct line *line);
    long (*send)(struct line *line, struct bytes bytes);
    /* Whether some of what was sent is still to be read. */
    bool (*is_unread)(struct line *line);
    void (*hang_up)(struct line *line);

    /* Set by connect(). */
    bool has_connection;
    bool is_stream;
};

/* Set the first two, and leave the rest zero. */
struct client {
    struct line *line;
    struct bytes rest; /* the messages to come */

    struct bytes unsent; /* of the present message */
    bool is_open, has_hung_up, server_closed;
    bool unanswered; /* nothing has come since the last message */
    size_t received;
    bool is_waiting;
    uint64_t since, until; /* when it began to wait, and the last deadline that it has let pass */
    unsigned waits;
};

enum client_step {
    CLIENT_ACTED, /* the server has something to do */
    CLIENT_WAITS, /* for the deadline to pass */
    CLIENT_DONE,
};

/* Every thread of the server waits, and one will go on by itself after `wait_ns`, unless that is
 * CLIENT_NO_DEADLINE. `now` is by the server's clock. */
enum client_step client_step(struct client *client, uint64_t now, uint64_t wait_ns);
