/* service.h: a server's service (common/sockets.h) as text, in the form that --port takes. */
#pragma once
#include "forkserver/common/sockets.h"
#include "util/error.h"

#define SERVICE_TEXT_SIZE 128

/* Takes PORT, tcp:PORT, udp:PORT, tcp, udp, unix or unix:PATH. NULL is any service. */
int service_parse(struct service *service, const char *text, struct error *error);

void service_format(const struct service *service, char text[SERVICE_TEXT_SIZE]);
