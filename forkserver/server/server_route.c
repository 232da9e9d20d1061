#include "forkserver/server/server_route.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "forkserver/common/messages.h"
#include "forkserver/common/started_server.h"
#include "forkserver/server/lookout.h"
#include "forkserver/server/readings.h"
#include "forkserver/server/thrift.h"
#include "util/alloc.h"

static void name_program(struct snapshot_point *point, const struct lookout *lookout, size_t index)
{
    char *const *programs = lookout->programs.items;
    snprintf(point->image, sizeof point->image, "%s", programs[index]);
    for (size_t i = 0; i < index; i++)
        point->occurrence += strcmp(programs[i], programs[index]) == 0;
}

static void choose_point(struct snapshot_point *point, struct lookout *lookout,
                         const struct snapshot_search *search)
{
    enum snapshot_choice choice = search->target->snapshot;
    size_t server = lookout->stop.tracee->image;
    size_t program = choice >= SNAPSHOT_FIRST_PROCESS ? 0 : server;
    *point = (struct snapshot_point){&server_route};
    name_program(point, lookout, program);
    last_words_format(&lookout->words, point->last_words);
    /* A wrapper may become the server without a fork. */
    if (choice == SNAPSHOT_READER_START || choice == SNAPSHOT_AT_START || program != server)
        point->place = PLACE_START;
    else if (choice != SNAPSHOT_LATE || lookout_sees_helpers(lookout, search->timeout_ns))
        point->place = PLACE_FORK;
    point->any_fork = point->place == PLACE_INPUT;
}

static int find_point(struct snapshot_point *point, const struct snapshot_search *search,
                      struct error *error)
{
    int code;
    unsigned changes;
    do {
        changes = target_changes(search->target);
        struct lookout lookout;
        code = lookout_watch(&lookout, search, error);
        if (!code)
            choose_point(point, &lookout, search);
        lookout_end(&lookout);
    } while (target_changes(search->target) != changes);
    return code;
}

static bool takes_input(const struct launch *launch, bool piped, const struct tracee_stop *stop)
{
    (void)piped;
    return conversation_is_due(conversation_of(launch), stop->tracee->tid, &stop->call);
}

static void instruct(const struct launch *launch, pid_t thread, struct orders *orders)
{
    const struct conversation *conversation = conversation_of(launch);
    struct started_server *started = (struct started_server *)orders->server;
    thrift_end(conversation->checked_blocks, &conversation->emulation);
    started->wanted = conversation->wanted;
    started->service = conversation->service ? conversation->service->inode : 0;
    started->privileges = emulation_thread(&conversation->emulation, thread)->privileges;
    started->sockets = conversation->emulation.sockets;
}

static size_t adapt(const struct target *target, uint8_t *input, size_t size, size_t room)
{
    if (messages_are_whole((struct bytes){input, size}))
        return size;
    const struct bytes session = readings_first((struct bytes){input, size}, target->port);
    struct bytes rest = session;
    uint8_t *end = input;
    for (struct bytes message; messages_next(&rest, &message) &&
                               MESSAGE_HEADER + message.size <= room - (size_t)(end - input);)
        end = messages_put(end, message);
    free((void *)session.data);
    return (size_t)(end - input);
}

const struct route server_route = {
    .kind = ROUTE_SERVER,
    .launch = lookout_launch,
    .find_point = find_point,
    .takes_input = takes_input,
    .instruct = instruct,
    .adapt = adapt,
};

static bool names_file(const struct target *target)
{
    bool named = target->input_file;
    for (const char *const *word = target->argv + 1; *word; word++)
        named |= strstr(*word, "@@") != NULL;
    return named;
}

static void take_route(struct target *target, char port[SERVICE_TEXT_SIZE],
                       const struct lookout *lookout)
{
    lookout_name(lookout, conversation_of(&lookout->launch)->service, port);
    AUTO_FREE char *services = lookout_services(lookout);
    if (!target->port && strcmp(services, port) != 0)
        notes_say(&target->notes, "%s listens on %s; the input goes to %s, and --port changes that",
                  target->argv[0], services, port);
    AUTO_FREE char *refusal = lookout_refusal(lookout);
    if (*refusal)
        notes_say(&target->notes, "%s serves %s, and may lack a part%s", target->argv[0], port,
                  refusal);
    target->port = port;
    target->route = &server_route;
    target->lingers = true;
}

/* Returns 0 for one that is no server too, unless it cannot take a file either. */
static int try_as_server(struct target *target, char port[SERVICE_TEXT_SIZE],
                         const struct snapshot_search *search, struct error *error)
{
    struct lookout lookout;
    int code = lookout_watch(&lookout, search, error);
    if (!code)
        take_route(target, port, &lookout);
    /* A single run may be of a command that binds a socket for work of its own. */
    bool has_failed = lookout.has_bound && !(target->runs_once && lookout.has_ended_well);
    /* Without a sandbox, it may have waited only for want of the real network. */
    bool is_hopeless =
        !lookout.read_input && (has_failed || (lookout.lives && !target->unconfined));
    bool cannot_confine = code == -ENOTSUP && target->unconfined && !target->runs_once;
    lookout_end(&lookout);
    return code == -EINTR || target->port || is_hopeless || cannot_confine ? code : 0;
}

int server_route_choose(struct target *target, char port[SERVICE_TEXT_SIZE], uint64_t timeout_ns,
                        const volatile sig_atomic_t *stop, struct error *error)
{
    if (names_file(target) && target->port)
        return error_set(error, -EINVAL,
                         "--port is for a server, which gets its input from a client: leave out "
                         "@@ and -f");
    if (names_file(target))
        return 0;
    /* A command that may be no server at all is not to change real files just for a look. */
    struct target tried = *target;
    tried.unconfined &= target->port != NULL;
    struct snapshot_search search = {&tried, snapshot_sample((struct bytes){0}), timeout_ns, stop};
    int code = try_as_server(target, port, &search, error);
    if (!code || code == -EINTR || tried.unconfined == target->unconfined)
        return code;
    tried.unconfined = true;
    return try_as_server(target, port, &search, error);
}
