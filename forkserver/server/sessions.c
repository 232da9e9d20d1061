#include "forkserver/server/sessions.h"

#include "forkserver/common/messages.h"

void sessions_add_message(message_buffer *session, struct bytes message)
{
    array_reserve(session, session->count + MESSAGE_HEADER + message.size);
    messages_put(session->items + session->count, message);
    session->count += MESSAGE_HEADER + message.size;
}

void sessions_free(session_list *sessions)
{
    array_each (session, sessions)
        array_free(session);
    array_free(sessions);
}
