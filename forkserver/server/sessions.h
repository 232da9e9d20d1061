/* sessions.h: sequences of messages (common/messages.h) that are being put together. */
#pragma once
#include "util/array.h"

typedef ARRAY(uint8_t) message_buffer;
typedef ARRAY(message_buffer) session_list;

void sessions_add_message(message_buffer *session, struct bytes message);
void sessions_free(session_list *sessions);

static inline struct bytes sessions_view(const message_buffer *session)
{
    return (struct bytes){session->items, session->count};
}
