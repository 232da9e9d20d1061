#include "forkserver/server/readings.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "forkserver/common/messages.h"
#include "forkserver/server/capture.h"
#include "forkserver/server/service.h"
#include "util/alloc.h"

#define HEADER_LIMIT 16

static bool holds(struct bytes content, const char *text)
{
    return memmem(content.data, content.size, text, strlen(text));
}

static bool is_text(struct bytes content)
{
    for (size_t i = 0; i < content.size; i++)
        if (content.data[i] < '\t' || (content.data[i] > '\r' && content.data[i] < ' '))
            return false;
    return true;
}

/* A message ends after each `mark`. */
static message_buffer split(struct bytes rest, const char *mark)
{
    message_buffer session = {0};
    while (rest.size) {
        const uint8_t *found = *mark ? memmem(rest.data, rest.size, mark, strlen(mark)) : NULL;
        size_t size = found ? (size_t)(found - rest.data) + strlen(mark) : rest.size;
        sessions_add_message(&session, (struct bytes){rest.data, size});
        rest = (struct bytes){rest.data + size, rest.size - size};
    }
    return session;
}

/* The size of the record that `rest` starts with, if each has a header that ends in a big-endian
 * length of that `width`; or 0. */
static size_t record_size(struct bytes rest, size_t header, size_t width)
{
    size_t length = 0;
    for (size_t i = header - width; header <= rest.size && i < header; i++)
        length = length << CHAR_BIT | rest.data[i];
    return length && length <= rest.size - header ? header + length : 0;
}

/* Empty unless `rest` is nothing but such records. */
static message_buffer split_records(struct bytes rest, size_t header, size_t width)
{
    message_buffer session = {0};
    for (size_t size; (size = record_size(rest, header, width));) {
        sessions_add_message(&session, (struct bytes){rest.data, size});
        rest = (struct bytes){rest.data + size, rest.size - size};
    }
    if (rest.size)
        array_free(&session);
    return session;
}

static void add_if_new(session_list *sessions, message_buffer session)
{
    bool is_new = session.count;
    array_each (known, sessions)
        is_new &= known->count != session.count;
    if (is_new)
        array_push(sessions, session);
    else
        array_free(&session);
}

/* As in TLS, DTLS, Modbus, and DNS over TCP. */
static void read_records(struct bytes content, session_list *sessions)
{
    for (size_t width = sizeof(uint16_t); width <= sizeof(uint32_t); width *= 2)
        for (size_t header = width; header <= HEADER_LIMIT; header++)
            add_if_new(sessions, split_records(content, header, width));
}

/* Where an empty line ends a request, as in HTTP and RTSP, the lines belong together. Any other
 * text is most likely a command on each line. */
static void read_raw(struct bytes content, const struct service *service, session_list *sessions)
{
    bool has_lines = is_text(content), has_blocks = holds(content, "\r\n\r\n");
    bool is_stream = service->transport != TRANSPORT_UDP;
    if (!has_lines)
        read_records(content, sessions);
    if (is_stream && has_blocks)
        add_if_new(sessions, split(content, "\r\n\r\n"));
    else if (is_stream && has_lines)
        add_if_new(sessions, split(content, "\n"));
    add_if_new(sessions, split(content, ""));
    if (has_lines)
        add_if_new(sessions, split(content, has_blocks && !is_stream ? "\r\n\r\n" : "\n"));
}

session_list readings_of(struct bytes content, const char *port)
{
    session_list sessions = {0};
    struct service service;
    service_parse(&service, port, &(struct error){0});
    if (messages_are_whole(content)) {
        message_buffer session = {0};
        for (struct bytes message; messages_next(&content, &message);)
            sessions_add_message(&session, message);
        array_push(&sessions, session);
    } else if (capture_is_one(content)) {
        capture_read(content, &service, &sessions);
    } else {
        read_raw(content, &service, &sessions);
    }
    return sessions;
}

struct bytes readings_first(struct bytes content, const char *port)
{
    session_list sessions = readings_of(content, port);
    struct bytes first = sessions.count ? sessions_view(sessions.items) : (struct bytes){0};
    first.data = alloc_copy(first.data, first.size);
    sessions_free(&sessions);
    return first;
}

int readings_require(struct bytes content, const char *path, const char *port, struct error *error)
{
    if (!port)
        return 0;
    session_list sessions = readings_of(content, port);
    bool has_one = sessions.count;
    sessions_free(&sessions);
    return has_one
               ? 0
               : error_set(error, -ENODATA,
                           "%s: in this capture no client sends anything that suits %s. Capture "
                           "a session with this server, or choose another socket with --port",
                           path, port);
}
