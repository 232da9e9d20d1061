/* lookout.h: watches a command start, with emulated sockets, until it proves to be a server. */
#pragma once
#include "forkserver/route.h"
#include "forkserver/server/conversation.h"
#include "forkserver/server/service.h"

struct lookout {
    struct launch launch;
    struct tracees tracees;
    struct tracee_stop stop; /* the last */
    struct last_words words;
    ARRAY(char *) programs; /* in the order in which they started; a tracee's image is an index */
    bool read_input;        /* some process has read the sample on standard input */
    uint16_t called_port;   /* the last to which it tried to connect by TCP, or 0 */
    bool has_bound;         /* a socket */
    bool lives;             /* it had not ended when the watch did */
    bool has_ended_well;    /* all of it has ended, and with status 0 */
};

/* Returns 0 with `stop` at the snapshot point, or -ENODATA if the command does not get there.
 * Unless the target has a port, it gives up soon on one that reads its standard input. Call
 * lookout_end() even after a failure. */
int lookout_watch(struct lookout *lookout, const struct snapshot_search *search,
                  struct error *error);

/* Go on to the end of the conversation. Returns whether any bystander took part. */
bool lookout_sees_helpers(struct lookout *lookout, uint64_t timeout_ns);

/* What --port calls one of its sockets, in every launch. */
void lookout_name(const struct lookout *lookout, const struct socket *socket,
                  char text[SERVICE_TEXT_SIZE]);

/* Those that it has opened, such as "tcp:21, udp:53". The caller frees the text. */
char *lookout_services(const struct lookout *lookout);

/* A sentence behind a full stop if it has tried to reach another server, or else an empty text. The
 * caller frees it. */
char *lookout_refusal(const struct lookout *lookout);

void lookout_end(struct lookout *lookout);

/* Start a server with a conversation, as a route's launch does. */
int lookout_launch(struct launch *launch, const struct target *target, struct bytes input,
                   int errors, struct error *error);
