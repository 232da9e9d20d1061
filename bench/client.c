/* A plain client, which repeats one session with a server on the loopback as fast as it can, and
 * prints the sessions a second: client tcp|udp PORT FILE SECONDS
 *
 * A first, slow session shows how long each answer is. Each later one opens a new connection, and
 * waits for just those bytes. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "forkserver/common/messages.h"
#include "util/alloc.h"
#include "util/clock.h"
#include "util/file.h"

#define SILENCE_MS 200
#define START_NS   (10 * NS_PER_SECOND)

struct client {
    int type;
    struct sockaddr_in server;
    struct bytes session;
    size_t *answers; /* the size of the greeting, and of the answer to each message */
};

/* Returns how many bytes came: `wanted`, or with SIZE_MAX all until a silence. */
static size_t take_answer(int fd, size_t wanted)
{
    char buffer[16 * KIB];
    size_t total = 0;
    while (total < wanted &&
           (wanted != SIZE_MAX || poll(&(struct pollfd){fd, POLLIN}, 1, SILENCE_MS))) {
        ssize_t size = recv(fd, buffer, sizeof buffer, 0);
        if (size <= 0)
            break;
        total += (size_t)size;
    }
    return total;
}

/* Returns whether the server has answered as before, or if the client `learns`, at all. */
static bool talk(const struct client *client, bool learns)
{
    AUTO_CLOSE int fd = socket(AF_INET, client->type, 0);
    if (connect(fd, (const struct sockaddr *)&client->server, sizeof client->server))
        return false;
    struct bytes rest = client->session, message;
    for (size_t *answer = client->answers;; answer++) {
        size_t size = take_answer(fd, learns ? SIZE_MAX : *answer);
        if (learns)
            *answer = size;
        if (size != *answer || !messages_next(&rest, &message))
            return size == *answer && size;
        send(fd, message.data, message.size, MSG_NOSIGNAL);
    }
}

int main(int argc, char **argv)
{
    AUTO_FREE char *data = NULL;
    struct client client = {0};
    if (argc != 5 || file_read(argv[3], MIB, &data, &client.session.size, &(struct error){0})) {
        fputs("usage: client tcp|udp PORT FILE SECONDS\n", stderr);
        return 2;
    }
    client.session.data = (const uint8_t *)data;
    client.type = strcmp(argv[1], "udp") == 0 ? SOCK_DGRAM : SOCK_STREAM;
    client.server = (struct sockaddr_in){
        AF_INET, htons((uint16_t)strtoul(argv[2], NULL, 10)), {htonl(INADDR_LOOPBACK)}};
    AUTO_FREE size_t *answers = alloc_zeroed(messages_count(client.session) + 1, sizeof *answers);
    client.answers = answers;
    for (uint64_t deadline = clock_ns() + START_NS; !talk(&client, true) && clock_ns() < deadline;)
        poll(NULL, 0, SILENCE_MS);

    uint64_t started = clock_ns(), length = strtoul(argv[4], NULL, 10) * NS_PER_SECOND, count = 0;
    for (; clock_ns() - started < length; count++) {
        if (!talk(&client, false)) {
            fputs("client: the server has not answered as it did at first\n", stderr);
            return 1;
        }
    }
    printf("%.1f\n", (double)count * NS_PER_SECOND / (double)(clock_ns() - started));
    return 0;
}
