#include "fuzz/sources/server_seeds.h"

#include <string.h>

#include "forkserver/common/outcome.h"
#include "forkserver/server/readings.h"
#include "util/alloc.h"
#include "util/file.h"

#define OPENING_LIMIT 4 /* messages */

/* clang-format off */
#define MESSAGE(text) {(const uint8_t *)(text), sizeof(text) - 1}
#define DNS_QUERY "\22\64\1\0\0\1\0\0\0\0\0\0\7example\3com\0\0\1\0\1"

static const struct opening {
    const char *name;
    struct bytes messages[OPENING_LIMIT];
} openings[] = {
    {"lines", {MESSAGE("HELP\r\n"), MESSAGE("some text 123\r\n")}},
    {"zeros", {MESSAGE("\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0")}},
    {"counted", {MESSAGE("\0\0\0\10\1\0\0\1data"), MESSAGE("\1\0\4data"), MESSAGE("\1\4data")}},
    {"http", {MESSAGE("GET /?a=1 HTTP/1.1\r\nHost: localhost\r\nAccept: */*\r\n\r\n"),
              MESSAGE("POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 3\r\n\r\na=1")}},
    {"rtsp", {MESSAGE("OPTIONS rtsp://localhost/a RTSP/1.0\r\nCSeq: 1\r\n\r\n")}},
    {"ftp", {MESSAGE("USER anonymous\r\n"), MESSAGE("PASS a@b\r\n"), MESSAGE("CWD /\r\n")}},
    {"smtp", {MESSAGE("EHLO localhost\r\n"), MESSAGE("MAIL FROM:<a@localhost>\r\n"),
              MESSAGE("RCPT TO:<root@localhost>\r\n"), MESSAGE("DATA\r\n")}},
    {"resp", {MESSAGE("*3\r\n$3\r\nSET\r\n$1\r\na\r\n$1\r\n1\r\n")}},
    {"json", {MESSAGE("{\"id\": 1, \"method\": \"a\", \"params\": []}\n")}},
    {"mqtt", {MESSAGE("\20\15\0\4MQTT\4\2\0<\0\1a"), MESSAGE("0\4\0\1ab")}},
    {"dns", {MESSAGE(DNS_QUERY)}},
    {"dns-tcp", {MESSAGE("\0\35" DNS_QUERY)}},
};
/* clang-format on */

static void add(server_seeds *seeds, const char *name, struct bytes session)
{
    session.data = alloc_copy(session.data, session.size);
    array_push(seeds, (struct builtin_seed){name, session});
}

void server_seeds_add_readings(server_seeds *seeds, const struct target *target,
                               const input_list *files, const struct notes *notes)
{
    array_each (file, files) {
        AUTO_FREE char *data = NULL;
        size_t size;
        if (file_read(file->path, INPUT_LIMIT, &data, &size, &(struct error){0}))
            continue;
        struct bytes content = {(uint8_t *)data, size};
        struct error error;
        if (readings_require(content, file->path, target->port, &error))
            notes_say(notes, "skipping %s", error.message);
        session_list readings = readings_of(content, target->port);
        for (size_t i = 1; i < readings.count; i++)
            add(seeds, basename(file->path), sessions_view(&readings.items[i]));
        sessions_free(&readings);
    }
}

void server_seeds_add_openings(server_seeds *seeds)
{
    for (const struct opening *opening = openings; opening < openings + COUNT_OF(openings);
         opening++) {
        message_buffer session = {0};
        for (size_t i = 0; i < OPENING_LIMIT && opening->messages[i].size; i++)
            sessions_add_message(&session, opening->messages[i]);
        add(seeds, opening->name, sessions_view(&session));
        array_free(&session);
    }
}

void server_seeds_free(server_seeds *seeds)
{
    array_each (seed, seeds)
        free((void *)seed->content.data);
    array_free(seeds);
}
