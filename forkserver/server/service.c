#include "forkserver/server/service.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const names[] = {
    [TRANSPORT_TCP] = "tcp",
    [TRANSPORT_UDP] = "udp",
    [TRANSPORT_UNIX] = "unix",
};

/* Returns what follows the name of the transport, if `text` starts with one. */
static const char *parse_transport(struct service *service, const char *text)
{
    size_t length = strcspn(text, ":");
    for (enum transport transport = TRANSPORT_TCP; transport < COUNT_OF(names); transport++) {
        if (strlen(names[transport]) == length && strncmp(text, names[transport], length) == 0) {
            service->transport = transport;
            return text + length + (text[length] == ':');
        }
    }
    if (strchr(text, '/'))
        service->transport = TRANSPORT_UNIX;
    return text;
}

int service_parse(struct service *service, const char *text, struct error *error)
{
    *service = (struct service){0};
    const char *rest = text ? parse_transport(service, text) : "";
    if (!text || (service->transport && !*rest))
        return 0;
    if (service->transport == TRANSPORT_UNIX && strlen(rest) < sizeof service->path) {
        strcpy(service->path, rest);
        return 0;
    }
    char *end;
    unsigned long port = strtoul(rest, &end, 10);
    service->port = (uint16_t)port;
    if (service->transport != TRANSPORT_UNIX && isdigit(*rest) && !*end && port &&
        port <= UINT16_MAX)
        return 0;
    return error_set(error, -EINVAL,
                     "--port cannot be '%s': give a number from 1 to 65535, tcp:NUMBER, udp:NUMBER "
                     "or unix:PATH",
                     text);
}

void service_format(const struct service *service, char text[SERVICE_TEXT_SIZE])
{
    if (service->transport == TRANSPORT_UNIX)
        snprintf(text, SERVICE_TEXT_SIZE, "%s:%s", names[service->transport], service->path);
    else
        snprintf(text, SERVICE_TEXT_SIZE, "%s:%u", names[service->transport], service->port);
}
