/* readings.h: the sessions that a user's file may stand for. It is a sequence of messages
 * (common/messages.h), a packet capture, or else a raw request. */
#pragma once
#include "forkserver/server/sessions.h"
#include "util/error.h"

/* For the service that --port would name by `port`. The likeliest comes first. There are none only
 * for a capture without a fitting connection. Call sessions_free() afterwards. */
session_list readings_of(struct bytes content, const char *port);

/* The likeliest, or an empty one. The caller frees its data. */
struct bytes readings_first(struct bytes content, const char *port);

/* Fails for a file that has none. `port` is NULL if the target is no server. */
int readings_require(struct bytes content, const char *path, const char *port, struct error *error);
