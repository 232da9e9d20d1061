/* traced_line.h: the client's line (common/client.h) to a server under ptrace. It is a real socket
 * on the sandbox's loopback if the server's are real, and otherwise the peer of an emulated one. */
#pragma once
#include "forkserver/common/client.h"
#include "forkserver/server/emulation.h"
#include "forkserver/server/transcript.h"

struct traced_line {
    struct line line;
    int fd; /* -1 until it is open */
    struct transcript transcript;

    /* Private. */
    struct emulation *emulation;
    const struct socket *service;
    bool has_knocked;
};

/* Whoever calls this frees the transcript. */
void traced_line_init(struct traced_line *traced, struct emulation *emulation,
                      const struct socket *service);
