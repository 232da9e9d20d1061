/* capture.h: takes what clients sent out of a packet capture, which libpcap reads. */
#pragma once
#include "forkserver/common/sockets.h"
#include "forkserver/server/sessions.h"

bool capture_is_one(struct bytes content);

/* Add a session for each TCP connection or exchange of UDP datagrams. They are those with the
 * service's port if there are any, or else all that have its transport. */
void capture_read(struct bytes content, const struct service *service, session_list *sessions);
