#include "forkserver/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "forkserver/caller/table.h"
#include "forkserver/command.h"
#include "forkserver/diversion.h"
#include "forkserver/implant.h"
#include "forkserver/sandbox/descriptor.h"
#include "forkserver/sandbox/protocol.h"
#include "forkserver/sandbox/tree.h"
#include "forkserver/usage.h"
#include "util/alloc.h"
#include "util/clock.h"
#include "util/embed.h"
#include "util/file.h"

EMBED(sandbox_program, "forkserver/sandbox/slime-sandbox")
EMBED(host_program, "forkserver/caller/slime-host")
EMBED(checking_library, "forkserver/heap/checking.so")
EMBED(shadow_library, "forkserver/heap/shadow.so")
EMBED(tight_library, "forkserver/heap/tight.so")
EMBED(front_library, "forkserver/heap/front.so")

struct sandbox {
    pid_t pid; /* of the sandbox program */
    int socket, store;
    int input_lock; /* or -1 */
    struct notes notes;
    struct reply reply;
};

/* A descriptor above all those that the sandbox gets, so that giving one overwrites no other. */
static int lift(int fd)
{
    AUTO_CLOSE int low = fd;
    return fd < 0 ? fd : fcntl(low, F_DUPFD_CLOEXEC, SANDBOX_PROGRAM_FD + 1);
}

/* Returns a descriptor, or -1 with errno set. */
static int memory_file(const char *name, const struct bytes *parts, size_t count)
{
    int fd = lift(memfd_create(name, MFD_CLOEXEC));
    for (size_t i = 0; fd >= 0 && i < count; i++)
        if (file_write_all(fd, parts[i])) {
            file_cleanup(&fd);
            return -1;
        }
    return fd;
}

typedef ARRAY(uint8_t) byte_list;

static void add_string(byte_list *bytes, const char *string)
{
    string = string ? string : "";
    size_t size = strlen(string) + 1;
    array_reserve(bytes, bytes->count + size);
    memcpy(bytes->items + bytes->count, string, size);
    bytes->count += size;
}

static void add_stand_ins(struct request *request, byte_list *strings, const struct pins *pins)
{
    array_each (pin, &pins->files) {
        if (!(*pin)->stands_in)
            continue;
        add_string(strings, (*pin)->path);
        add_string(strings, (*pin)->content);
        request->stand_in_count++;
    }
    array_each (known, &pins->names) {
        if (!known->is_link || !known->pin->stands_in)
            continue;
        add_string(strings, known->name);
        add_string(strings, known->pin->path);
        request->link_count++;
    }
}

static int write_request(const struct target *target, const struct command *command,
                         struct bytes input, bool captures)
{
    const struct bytes libraries[] = {[ALLOCATOR_CHECKING] = checking_library(),
                                      [ALLOCATOR_TIGHT] = tight_library(),
                                      [ALLOCATOR_FRONT] = front_library(),
                                      [ALLOCATOR_SHADOW] = shadow_library()};
    struct bytes library = libraries[target->allocator];
    struct request request = {
        .input_size = input.size,
        .library_size = library.size,
        .address_limit = target->allocator ? 0 : target->address_limit,
        .argument_count = (uint32_t)command->arguments.count,
        .variable_count = (uint32_t)command->environment.count,
        .landlock_abi =
            (int)syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION),
        .unconfined = target->unconfined,
        .perturbed = target->perturbed,
        .reads_stdin = command->reads_stdin,
        .serves = target->serves,
        .silent_stdin = target->port,
        .keep_stdout = target->show_output,
        .keep_stderr = target->show_output || captures,
    };
    byte_list strings = {0};
    const struct pins *pins = target_pins(target);
    const struct pin *program = pins ? pins_find(pins, command->program) : NULL;
    add_string(&strings, command->program);
    add_string(&strings, program && program->stands_in ? program->path : NULL);
    add_string(&strings, target->input_file);
    add_string(&strings, target->extension);
    add_string(&strings, target->output_directory);
    array_each (argument, &command->arguments)
        add_string(&strings, *argument);
    array_each (variable, &command->environment)
        add_string(&strings, *variable);
    if (pins)
        add_stand_ins(&request, &strings, pins);
    const struct bytes parts[] = {{(const uint8_t *)&request, sizeof request},
                                  input,
                                  library,
                                  {strings.items, strings.count}};
    int fd = memory_file("slime-request", parts, COUNT_OF(parts));
    array_free(&strings);
    return fd;
}

/* Returns 0 or an errno. */
static int spawn_sandbox(pid_t *pid, int program, int request, int socket, int errors, int host)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (errors >= 0)
        posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, request, SANDBOX_REQUEST_FD);
    posix_spawn_file_actions_adddup2(&actions, socket, SANDBOX_SOCKET_FD);
    if (host >= 0)
        posix_spawn_file_actions_adddup2(&actions, host, SANDBOX_HOST_FD);
    else
        posix_spawn_file_actions_addclose(&actions, SANDBOX_HOST_FD);
    posix_spawn_file_actions_adddup2(&actions, program, SANDBOX_PROGRAM_FD);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_setsigmask(&attributes, &all);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    AUTO_FREE char *path = alloc_format("/proc/self/fd/%d", SANDBOX_PROGRAM_FD);
    char name[] = "slime-sandbox";
    int code = posix_spawn(pid, path, &actions, &attributes, (char *[]){name, NULL}, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return code;
}

static int start_sandbox(struct sandbox *sandbox, const struct target *target, struct bytes input,
                         int errors, struct error *error)
{
    struct command command;
    int code = command_prepare(&command, target, error);
    AUTO_CLOSE int request = code ? -1 : write_request(target, &command, input, errors >= 0);
    bool is_hosted = command.is_hosted;
    command_free(&command);
    if (code)
        return code;
    if (target->build)
        pins_note_launch(&target->build->pins);
    struct bytes image = sandbox_program();
    AUTO_CLOSE int program = memory_file("slime-sandbox", &image, 1);
    image = host_program();
    AUTO_CLOSE int host = is_hosted ? memory_file(HOST_NAME, &image, 1) : -1;
    int ends[2];
    if (request < 0 || program < 0 || (is_hosted && host < 0) ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return error_system(error, "cannot prepare to start the target");
    sandbox->socket = ends[0];
    AUTO_CLOSE int far_end = lift(ends[1]);
    setsockopt(sandbox->socket, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
    errno = spawn_sandbox(&sandbox->pid, program, request, far_end, errors, host);
    return errno ? error_system(error, "cannot start a program from memory") : 0;
}

static int receive_reply(struct sandbox *sandbox, pid_t *sender, struct error *error)
{
    int fd;
    if (descriptor_receive(sandbox->socket, &sandbox->reply, sizeof sandbox->reply, &fd, sender))
        return error_set(error, -ECHILD, "the process that starts the target has died");
    if (sandbox->reply.bears_lock) {
        sandbox->input_lock = fd;
        return receive_reply(sandbox, sender, error);
    }
    if (fd >= 0)
        sandbox->store = fd;
    if (sandbox->reply.code)
        *error = sandbox->reply.error;
    return sandbox->reply.code;
}

static int seize(struct launch *launch, const struct target *target, struct error *error)
{
    if (ptrace(PTRACE_SEIZE, launch->pid, 0, LAUNCH_TRACE_OPTIONS))
        return error_set(error, -errno,
                         "cannot trace the target: %s. slime-pt needs ptrace: run it outside any "
                         "debugger, with kernel.yama.ptrace_scope at most 1",
                         strerror(errno));
    descriptor_send(launch->sandbox->socket, "", 1, -1);
    int status;
    while (TEMP_FAILURE_RETRY(waitpid(launch->pid, &status, __WALL)) > 0 && WIFSTOPPED(status)) {
        if (status >> 16 == PTRACE_EVENT_EXEC)
            return 0;
        ptrace(PTRACE_CONT, launch->pid, 0, status >> 16 ? 0 : WSTOPSIG(status));
    }
    launch->pid = 0;
    if (poll(&(struct pollfd){launch->sandbox->socket, POLLIN}, 1, 0) > 0)
        return receive_reply(launch->sandbox, &(pid_t){0}, error);
    return error_set(error, -ENOEXEC, "the kernel could not load %s: %s", target->argv[0],
                     target->address_limit ? "raise the limit of -m" : "the file may be damaged");
}

static int start_once(struct launch *launch, const struct target *target, struct bytes input,
                      int errors, struct error *error)
{
    struct sandbox *sandbox = alloc_zeroed(1, sizeof *sandbox);
    sandbox->socket = sandbox->store = sandbox->input_lock = -1;
    sandbox->notes = target->notes;
    *launch = (struct launch){.sandbox = sandbox, .private_input_directory = !target->input_file};
    launch->began = clock_file_ns();
    launch->pins = target_pins(target);
    launch->changes = launch->pins ? launch->pins->changes : 0;
    int code = start_sandbox(sandbox, target, input, errors, error);
    if (code || (code = receive_reply(sandbox, &launch->pid, error)) ||
        (code = seize(launch, target, error))) {
        launch_stop(launch);
        return code;
    }
    launch->input_path = sandbox->reply.input_path;
    launch->stand_in_root = sandbox->reply.stand_in_root;
    launch->confinement = sandbox->reply.confinement;
    launch->door = sandbox->socket;
    launch->allocator = target->allocator;
    if (target->allocator) {
        preload_find(launch->pid, launch->preload);
        implant_allocator(launch->pid, launch->preload, launch->allocator, launch->pins);
    }
    return 0;
}

int launch_start_capturing(struct launch *launch, const struct target *target, struct bytes input,
                           int errors, struct error *error)
{
    int code;
    unsigned changes;
    do {
        changes = target_changes(target);
        code = start_once(launch, target, input, errors, error);
    } while (code && target_changes(target) != changes);
    return code;
}

int launch_start(struct launch *launch, const struct target *target, struct bytes input,
                 struct error *error)
{
    return launch_start_capturing(launch, target, input, -1, error);
}

const char *launch_real_path(const struct launch *launch, const char *path)
{
    const char *root = launch->sandbox->reply.mirror_root;
    size_t length = strlen(root);
    return strncmp(path, root, length) == 0 && path[length] == '/' ? path + length : path;
}

bool launch_over_limit(const struct launch *launch, enum limit *limit)
{
    const struct sandbox *sandbox = launch->sandbox;
    if (usage_tree_over_limit(sandbox->pid, limit))
        return true;
    *limit = LIMIT_DISK;
    return usage_store_over_limit(sandbox->store,
                                  sandbox->reply.confinement == CONFINEMENT_NAMESPACES);
}

bool launch_files_changed(const struct launch *launch, struct timespec since)
{
    return usage_store_changed(launch->sandbox->store, basename(launch->input_path), since);
}

/* The sandbox does the killing, but a dead tracee stays until its tracer has waited for it. */
static void reap_tracees(const struct sandbox *sandbox)
{
    struct tree tree = {0};
    struct pollfd hangup = {sandbox->socket, POLLRDHUP};
    struct timespec pause = {0, 100000};
    while (ppoll(&hangup, 1, &pause, NULL) <= 0) {
        tree_read(&tree, sandbox->pid);
        array_each (thread, &tree.threads) {
            /* One that is stopped on its way out takes no more signals. */
            if (ptrace(PTRACE_KILL, *thread, 0, 0) == 0)
                ptrace(PTRACE_CONT, *thread, 0, 0);
            waitpid(*thread, NULL, WNOHANG | __WALL);
        }
        pause.tv_nsec = MIN(pause.tv_nsec * 3 / 2, 10000000);
    }
    tree_free(&tree);
}

static void say_last_failure(const struct sandbox *sandbox)
{
    struct reply reply;
    if (recv(sandbox->socket, &reply, sizeof reply, MSG_DONTWAIT) == sizeof reply && reply.code)
        notes_say(&sandbox->notes, "%s", reply.error.message);
}

void launch_stop(struct launch *launch)
{
    struct sandbox *sandbox = launch->sandbox;
    if (sandbox && sandbox->pid > 0) {
        shutdown(sandbox->socket, SHUT_WR);
        reap_tracees(sandbox);
        TEMP_FAILURE_RETRY(waitpid(sandbox->pid, NULL, 0));
        say_last_failure(sandbox);
    }
    if (sandbox) {
        file_cleanup(&sandbox->socket);
        file_cleanup(&sandbox->store);
        file_cleanup(&sandbox->input_lock);
    }
    free(sandbox);
    diversion_destroy(launch->diversion);
    if (launch->escort)
        launch->escort->destroy(launch->escort);
    *launch = (struct launch){0};
}

int sandbox_probe(enum confinement *confinement, struct error *error)
{
    struct launch launch;
    struct target target = {.argv = (const char *const[]){"/bin/sh", NULL}};
    int code = launch_start(&launch, &target, (struct bytes){0}, error);
    *confinement = code ? CONFINEMENT_NONE : launch.sandbox->reply.confinement;
    if (!code)
        *error = launch.sandbox->reply.error;
    launch_stop(&launch);
    return code;
}
