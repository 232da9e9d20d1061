#include "forkserver/server/lookout.h"

#include <errno.h>
#include <string.h>
#include <sys/wait.h>

#include "forkserver/sandbox/caller.h"
#include "forkserver/server/readings.h"
#include "forkserver/server/service.h"
#include "forkserver/tracee.h"
#include "forkserver/waiting.h"
#include "util/alloc.h"

/* A server may read commands from its console in one thread, while another starts to listen. */
#define CONSOLE_NS (300 * NS_PER_MS)

int lookout_launch(struct launch *launch, const struct target *target, struct bytes input,
                   int errors, struct error *error)
{
    *launch = (struct launch){0};
    struct target server = *target;
    server.serves = true;
    struct service wanted;
    int code = service_parse(&wanted, target->port, error);
    if (code || (code = launch_start_capturing(launch, &server, input, errors, error)))
        return code;
    /* Only a plain run captures its errors. */
    bool real = errors >= 0 && launch->confinement == CONFINEMENT_NAMESPACES;
    conversation_attach(launch, &wanted, readings_first(input, target->port), real);
    return 0;
}

/* The file that the call of this stop reads from; all zero if there is none. */
static struct stat file_read_at(const struct tracee_stop *stop)
{
    const struct call *call = &stop->call;
    const struct syscall_row *row = syscall_row(call->number);
    bool reads =
        row->use & USE_READS || call->number == SYS_recvfrom || call->number == SYS_recvmsg;
    int fd = (int)syscall_argument(call, row->files[0].descriptor, -1);
    if (stop->event != TRACEE_SYSCALL || !reads || fd < 0)
        return (struct stat){0};
    return tracee_descriptor(stop->tracee->tid, fd);
}

static bool has_bound(const struct lookout *lookout)
{
    each_socket (socket, &conversation_of(&lookout->launch)->emulation.sockets)
        if (socket->bound)
            return true;
    return false;
}

static void note_input(struct lookout *lookout, const struct stat *input)
{
    struct stat file = file_read_at(&lookout->stop);
    if (file.st_ino != input->st_ino || file.st_dev != input->st_dev)
        return;
    lookout->read_input = true;
    bool alone = lookout->tracees.all.count == 1 && !has_bound(lookout);
    lookout->tracees.deadline = clock_ns() + (alone ? 0 : CONSOLE_NS);
}

static void note_connect(struct lookout *lookout)
{
    const struct call *call = &lookout->stop.call;
    pid_t tid = lookout->stop.tracee->tid;
    if (lookout->stop.event != TRACEE_SYSCALL || call->number != SYS_connect)
        return;
    const struct socket *socket =
        sockets_find(&conversation_of(&lookout->launch)->emulation.sockets,
                     tracee_descriptor(tid, (int)call->argument[0]).st_ino);
    struct address address = {0};
    if (socket && socket->type == SOCK_STREAM && socket->local.any.sa_family != AF_UNIX &&
        tracee_read(tid, (uint64_t)call->argument[1], &address.v4, sizeof address.v4))
        lookout->called_port = address_port(&address);
}

/* Returns 0 at the snapshot point, or else what tracees_next() gave last. */
static int follow(struct lookout *lookout, const struct snapshot_search *search)
{
    struct tracee_stop *stop = &lookout->stop;
    const struct conversation *conversation = conversation_of(&lookout->launch);
    struct stat input = tracee_descriptor(lookout->launch.pid, 0);
    int code = 0;
    for (; !code; code = tracees_next(&lookout->tracees, stop)) {
        stop->tracee->syscalls = true;
        if (stop->event == TRACEE_EXEC) {
            stop->tracee->image = lookout->programs.count;
            array_push(&lookout->programs, tracee_program(stop->tracee->tid));
            if (!lookout->read_input)
                startup_set_deadline(&lookout->tracees, search->timeout_ns);
        } else if (conversation_is_due(conversation, stop->tracee->tid, &stop->call)) {
            break;
        } else {
            last_words_note(&lookout->words, stop);
            note_connect(lookout);
            if (!search->target->port && !lookout->read_input)
                note_input(lookout, &input);
        }
    }
    return code;
}

void lookout_name(const struct lookout *lookout, const struct socket *socket,
                  char text[SERVICE_TEXT_SIZE])
{
    struct service service = socket_service(socket);
    const char *path = launch_real_path(&lookout->launch, service.path);
    memmove(service.path, path, strnlen(path, sizeof service.path - 1) + 1);
    service_format(&service, text);
}

char *lookout_services(const struct lookout *lookout)
{
    struct sockets *sockets = &conversation_of(&lookout->launch)->emulation.sockets;
    const char *comma = ", ";
    AUTO_FREE char *list = alloc_format("%s", comma); /* each name stands between two */
    each_socket (socket, sockets) {
        char text[SERVICE_TEXT_SIZE];
        lookout_name(lookout, socket, text);
        AUTO_FREE char *item = alloc_format("%s%s%s", comma, text, comma);
        if (!socket_serves(socket) || strstr(list, item))
            continue;
        AUTO_FREE char *before = list;
        list = alloc_format("%s%s%s", before, text, comma);
    }
    const char *names = list + strlen(comma);
    return alloc_copy(names, *names ? strlen(names) - strlen(comma) : 0);
}

char *lookout_refusal(const struct lookout *lookout)
{
    if (!lookout->called_port)
        return alloc_copy("", 0);
    return alloc_format(". It tried to connect to TCP port %u, but a target cannot reach another "
                        "server, not even one that it has started",
                        lookout->called_port);
}

static char *describe_ending(const struct tracees *tracees, int ending)
{
    if (ending == -ETIMEDOUT || ending == -EAGAIN)
        return waiting_describe(tracees);
    if (ending == -ENOMEM)
        return alloc_format("it passed a limit on memory, disk or processes");
    if (WIFSIGNALED(tracees->status))
        return alloc_format("it crashed with SIG%s", sigabbrev_np(WTERMSIG(tracees->status)));
    return alloc_format("it exited with status %d", WEXITSTATUS(tracees->status));
}

static int explain(const struct lookout *lookout, const struct target *target, int ending,
                   struct error *error)
{
    char words[LAST_WORDS_SIZE];
    last_words_format(&lookout->words, words);
    AUTO_FREE char *refusal = lookout_refusal(lookout);
    AUTO_FREE char *said =
        *words ? alloc_format(" (it said: %s)%s", words, refusal) : alloc_format("%s", refusal);
    AUTO_FREE char *how = describe_ending(&lookout->tracees, ending);
    AUTO_FREE char *services = lookout_services(lookout);
    const char *name = target->argv[0];
    if (target->port && *services && lookout->lives)
        return error_set(error, -ENODATA,
                         "%s does not wait for a client on %s: it listens on %s, and %s%s. Give "
                         "--port one of those",
                         name, target->port, services, how, said);
    if (target->port || lookout->has_bound)
        return error_set(error, -ENODATA,
                         "%s never waits for a client: %s%s. Check that the server starts by hand "
                         "with this command, and needs no other server",
                         name, how, said);
    return error_set(
        error, -ENODATA,
        "%s never reads its input, and is no server either: %s%s. %sIf it takes a "
        "file, put @@ where the file's name goes",
        name, how, said,
        ending == -ETIMEDOUT ? "If its start-up only takes long, raise the timeout with -t. " : "");
}

int lookout_watch(struct lookout *lookout, const struct snapshot_search *search,
                  struct error *error)
{
    *lookout = (struct lookout){0};
    struct target quiet = *search->target;
    quiet.show_output = false;
    quiet.allocator = ALLOCATOR_OWN;
    int code = lookout_launch(&lookout->launch, &quiet, search->sample, -1, error);
    if (code)
        return code;
    tracees_begin(&lookout->tracees, &lookout->launch, search->stop, &lookout->stop);
    int ending = follow(lookout, search);
    lookout->lives = ending == -ETIMEDOUT || ending == -EAGAIN;
    lookout->has_ended_well = ending == -ECHILD && !lookout->tracees.status;
    lookout->has_bound = has_bound(lookout);
    if (ending == -EINTR)
        return error_set(error, ending, "interrupted");
    return ending ? explain(lookout, search->target, ending, error) : 0;
}

bool lookout_sees_helpers(struct lookout *lookout, uint64_t timeout_ns)
{
    const pid_list *bystanders = &conversation_of(&lookout->launch)->bystanders;
    struct tracee_stop *stop = &lookout->stop;
    lookout->tracees.deadline = clock_ns() + timeout_ns;
    while (bystanders->count && !tracees_next(&lookout->tracees, stop)) {
        /* What reads a pipe on its standard input only takes the server's output. */
        mode_t mode = file_read_at(stop).st_mode;
        if (!S_ISSOCK(mode) && !(S_ISFIFO(mode) && (int)stop->call.argument[0]))
            continue;
        pid_t process = caller_process(stop->tracee->tid);
        array_each (bystander, bystanders)
            if (*bystander == process)
                return true;
    }
    return false;
}

void lookout_end(struct lookout *lookout)
{
    if (lookout->tracees.launch)
        tracees_end(&lookout->tracees);
    launch_stop(&lookout->launch);
    array_each (program, &lookout->programs)
        free(*program);
    array_free(&lookout->programs);
}
