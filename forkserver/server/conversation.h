/* conversation.h: the escort (escort.h) of a server under ptrace.
 *
 * The server has started once all its threads wait, and one has waited on a socket that it has
 * bound. That thread is then made to enter its wait again, which is the snapshot point. If the
 * launch goes on from there, the client (common/client.h) sends the input. */
#pragma once
#include "forkserver/sandbox/tree.h"
#include "forkserver/server/traced_line.h"

struct conversation {
    struct escort escort;
    struct emulation emulation;
    enum {
        SERVER_STARTS,
        SERVER_HAS_STARTED,
        SERVER_TALKS,
    } stage;
    const struct socket *service; /* once it has started */
    pid_list bystanders; /* the processes that it had by then and that did not wait on that */
    struct traced_line line;

    /* Private. */
    struct service wanted;
    struct bytes messages;
    struct client client;
    bool awaited[SOCKET_LIMIT];
    uint64_t listens_since, still_since;
    size_t checked_blocks;
    bool has_napped;        /* since a thread last moved */
    bool has_moved;         /* some thread has since the client's last step */
    uint64_t waiting_until; /* for a deadline of the server, or 0 */
};

/* Give `launch`, which has just started, a conversation. It owns `messages`. With `real`, the
 * server gets real sockets. */
void conversation_attach(struct launch *launch, const struct service *wanted, struct bytes messages,
                         bool real);

/* That of a server's launch. */
struct conversation *conversation_of(const struct launch *launch);

/* Whether a thread that enters this call has come to the snapshot point. */
bool conversation_is_due(const struct conversation *conversation, pid_t tid,
                         const struct call *call);

/* What has been said so far. */
const struct transcript *conversation_transcript(struct conversation *conversation);
