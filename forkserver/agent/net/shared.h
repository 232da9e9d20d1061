/* shared.h: what the processes of a server's run share, in the channel. */
#pragma once
#include "forkserver/agent/base/agent.h"
#include "forkserver/common/started_server.h"

#define LEGACY_LIMIT 4

/* A program that is started has a new agent, which finds here what it needs of the old one. */
struct served_run {
    struct sockets sockets; /* their peers are the worker's, once that has started a program */
    int mail[2];
    bool has_knocked;
    uint32_t legacy_count;
    struct legacy {
        int pid;
        struct privileges privileges;
    } legacies[LEGACY_LIMIT]; /* of the last processes that have started one */
};
_Static_assert(sizeof(struct served_run) <= sizeof REPORTS->sockets, "it fits");

#define STARTED ((const struct started_server *)ORDERS->server)
#define SERVED  ((struct served_run *)REPORTS->sockets)
#define SOCKETS (&SERVED->sockets)
