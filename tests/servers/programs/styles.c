/* One small protocol, served in many ways: styles STYLE tcp|tcp6|udp|unix PORT|PATH [TRAIT...]
 *
 * Each read is one command. "BOOM" faults, "HEAP" writes just past a block, "SPIN" never ends,
 * "SLOW" faults after a sleep, "BYE" closes, "PEER" and "WHO" describe the connection and the
 * process, "CAT path" prints a file, "CALL" connects elsewhere, and "BIG" answers with 1 MiB.
 * "NAME" sends to an address, and "USER" exits unless the server has dropped its privileges. */
#define _GNU_SOURCE 1
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOBODY  65534
#define WORKERS 3

static int listener, queue[2];
static bool has_datagrams;
static char **traits;
static volatile int commands; /* which a run must not leave to the next */

static void require(bool worked, const char *what)
{
    if (!worked) {
        perror(what);
        exit(1);
    }
}

static bool has(const char *trait)
{
    for (char **word = traits; *word; word++)
        if (strcmp(*word, trait) == 0)
            return true;
    return false;
}

static int open_socket(const char *kind, const char *place)
{
    struct sockaddr_in v4 = {AF_INET, htons(atoi(place)), {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_in6 v6 = {AF_INET6, v4.sin_port};
    struct sockaddr_un local = {AF_UNIX};
    strncpy(local.sun_path, place, sizeof local.sun_path - 1);
    bool is_local = strcmp(kind, "unix") == 0, is_v6 = strcmp(kind, "tcp6") == 0;
    bool is_stream = strcmp(kind, "udp") != 0;
    struct sockaddr *address = is_local ? (void *)&local : is_v6 ? (void *)&v6 : (void *)&v4;
    int fd = socket(address->sa_family, is_stream ? SOCK_STREAM : SOCK_DGRAM, 0);
    require(!setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)), "setsockopt");
    require(!bind(fd, address, is_local ? sizeof local : is_v6 ? sizeof v6 : sizeof v4), "bind");
    require(!is_local || !chmod(place, 0666), "chmod");
    require(!is_stream || !listen(fd, 8), "listen");
    return fd;
}

static void describe_peer(int fd, char *out)
{
    struct sockaddr_in own, peer;
    int type = 0;
    getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof own});
    getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer});
    getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    sprintf(out, "%s at port %d, type %d", inet_ntoa(peer.sin_addr), ntohs(own.sin_port), type);
}

static void describe_process(char *out)
{
    char directory[256];
    sprintf(out, "user %d, group %d, in %s, root is %s", getuid(), getegid(),
            getcwd(directory, sizeof directory), setuid(0) ? "gone" : "back");
}

static void call_out(char *out, int port)
{
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    strcpy(out, connect(fd, (struct sockaddr *)&address, sizeof address) ? strerror(errno) : "in");
    close(fd);
}

/* To the client, and by UDP also to an address that is kept for documentation. */
static void send_to_names(int fd, char *out)
{
    struct sockaddr_in to = {AF_INET, htons(9), {htonl(INADDR_LOOPBACK)}};
    struct mmsghdr message = {{&to, sizeof to, &(struct iovec){"-", 1}, 1}};
    out = stpcpy(out, sendmsg(fd, &message.msg_hdr, 0) == 1 ? "sent" : strerror(errno));
    if (has_datagrams)
        to.sin_addr.s_addr = inet_addr("192.0.2.1");
    else
        message.msg_hdr.msg_name = NULL;
    strcpy(out,
           sendmmsg(fd, &message, 1, 0) < 0 && errno == ENETUNREACH ? " unreachable" : " sent");
}

__attribute__((noinline)) static void fault(void)
{
    *(volatile int *)8 = 1;
}

__attribute__((noinline)) static void overflow(void)
{
    volatile char *block = malloc(16);
    block[16] = 1;
    free((void *)block);
}

static void carry_out(int fd, const char *command, char *out)
{
    static char big[1 << 20];
    if (strncmp(command, "BOOM", 4) == 0 || (strncmp(command, "SLOW", 4) == 0 && !sleep(1)))
        fault();
    if (strncmp(command, "HEAP", 4) == 0)
        overflow();
    while (strncmp(command, "SPIN", 4) == 0)
        commands++;
    if (strncmp(command, "PEER", 4) == 0)
        describe_peer(fd, out);
    if (strncmp(command, "WHO", 3) == 0)
        describe_process(out);
    if (strncmp(command, "USER", 4) == 0 && getuid() != NOBODY - 1)
        exit(3);
    if (strncmp(command, "CALL ", 5) == 0)
        call_out(out, atoi(command + 5));
    if (strncmp(command, "NAME", 4) == 0)
        send_to_names(fd, out);
    if (strncmp(command, "BIG", 3) == 0)
        send(fd, big, sizeof big, MSG_NOSIGNAL);
    if (strncmp(command, "CAT ", 4) == 0) {
        int file = open(command + 4, O_RDONLY | O_NONBLOCK);
        if (read(file, memset(out, 0, 64), 63) < 0)
            strcpy(out, "no file");
        close(file);
    }
}

/* Returns whether the connection stays open. */
static bool answer(int fd)
{
    char command[128] = "", out[512];
    struct sockaddr_storage from;
    socklen_t size = sizeof from;
    ssize_t got = recvfrom(fd, command, sizeof command - 1, 0, (struct sockaddr *)&from, &size);
    if (!has_datagrams && (got <= 0 || strncmp(command, "BYE", 3) == 0))
        return close(fd), false;
    sprintf(out, "%s has %zd bytes", commands++ ? "next" : "first", got);
    carry_out(fd, command, out);
    sendto(fd, out, strlen(out), MSG_NOSIGNAL, has_datagrams ? (void *)&from : NULL,
           has_datagrams ? size : 0);
    return true;
}

static void *serve(void *connection)
{
    while (answer((int)(long)connection))
        continue;
    return NULL;
}

static void *next_client(void)
{
    long fd;
    while ((fd = has_datagrams ? listener : accept(listener, NULL, NULL)) < 0)
        require(errno == EINTR, "accept");
    return (void *)fd;
}

static void *one_by_one(void *unused)
{
    for (;;)
        serve(next_client());
    return unused;
}

static void with_poll(void)
{
    struct pollfd fds[] = {{listener, POLLIN}, {-1, POLLIN}};
    while (poll(fds, 2, 100) >= 0) {
        if (fds[1].revents && !answer(fds[1].fd))
            fds[1].fd = -1;
        if (fds[0].revents && has_datagrams)
            answer(listener);
        else if (fds[0].revents)
            fds[1].fd = (int)(long)next_client();
    }
}

static void with_epoll(void)
{
    int set = epoll_create1(0);
    struct epoll_event event = {EPOLLIN, {.fd = listener}};
    epoll_ctl(set, EPOLL_CTL_ADD, listener, &event);
    while (epoll_wait(set, &event, 1, -1) == 1) {
        if (event.data.fd != listener || has_datagrams) {
            answer(event.data.fd);
            continue;
        }
        event = (struct epoll_event){EPOLLIN, {.fd = accept4(listener, 0, 0, SOCK_CLOEXEC)}};
        epoll_ctl(set, EPOLL_CTL_ADD, event.data.fd, &event);
    }
}

static void *take_from_queue(void *connection)
{
    while (read(queue[0], &connection, sizeof connection) > 0)
        serve(connection);
    return NULL;
}

static void with_pool(void)
{
    require(!pipe(queue), "pipe");
    for (int i = 0; i < WORKERS; i++)
        pthread_create(&(pthread_t){0}, NULL, take_from_queue, NULL);
    for (void *connection = next_client(); write(queue[1], &connection, sizeof connection) > 0;)
        connection = next_client();
}

static void with_forks(void)
{
    signal(SIGCHLD, SIG_IGN);
    for (;;) {
        void *connection = next_client();
        if (!fork()) {
            close(listener);
            if (has("exec") && dup2((int)(long)connection, 0) == 0)
                execl("/proc/self/exe", "styles", "handler", NULL);
            serve(connection);
            exit(0);
        }
        close((int)(long)connection);
    }
}

static void with_workers(void)
{
    for (int i = 0; i < WORKERS; i++)
        if (!fork())
            one_by_one(NULL);
    while (wait(NULL) > 0)
        continue;
}

/* The first process accepts, and passes each connection to one that it started earlier. */
static void with_dispatch(void)
{
    require(!socketpair(AF_UNIX, SOCK_STREAM, 0, queue), "socketpair");
    struct {
        size_t length;
        int level, type, fd;
    } control = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    struct msghdr header = {.msg_iov = &(struct iovec){(char[1]){0}, 1},
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = sizeof control};
    if (!fork()) {
        while (recvmsg(queue[1], &header, 0) > 0)
            serve((void *)(long)control.fd);
        exit(0);
    }
    for (;; close(control.fd)) {
        control.fd = (int)(long)next_client();
        sendmsg(queue[0], &header, 0);
    }
}

/* The first thread reads a console, and quits at its end. */
static void with_console(void)
{
    pthread_create(&(pthread_t){0}, NULL, one_by_one, NULL);
    while (getchar() != EOF)
        sleep(1);
}

static void give_up_privileges(void)
{
    FILE *pid_file = fopen("server.pid", "w");
    require(pid_file && !fchown(fileno(pid_file), NOBODY, NOBODY), "pid file");
    fclose(pid_file);
    require(has("exec") || (!chroot("jail") && !chdir("/")), "chroot");
    require(!setgroups(0, NULL) && !setgid(NOBODY - 1) && !setuid(NOBODY - 1), "setuid");
}

int main(int argc, char **argv)
{
    if (argc == 2) /* started for one connection */
        return serve(0), 0;
    require(argc >= 4, "usage");
    traits = argv + 4;
    if (has("detach")) {
        require(!daemon(1, 0), "daemon");
        closefrom(3);
    }
    if (has("control")) {
        listener = open_socket("tcp", "9999");
        if (!fork())
            for (;;)
                dprintf((int)(long)next_client(), "control");
    }
    has_datagrams = strcmp(argv[2], "udp") == 0;
    listener = open_socket(argv[2], argv[3]);
    if (has("drop"))
        give_up_privileges();
    static const struct {
        const char *name;
        void (*run)(void);
    } styles[] = {{"poll", with_poll},        {"epoll", with_epoll},     {"pool", with_pool},
                  {"fork", with_forks},       {"prefork", with_workers}, {"console", with_console},
                  {"dispatch", with_dispatch}};
    for (size_t i = 0; i < sizeof styles / sizeof *styles; i++)
        if (strcmp(argv[1], styles[i].name) == 0)
            return styles[i].run(), 1;
    while (strcmp(argv[1], "threads") == 0)
        pthread_create(&(pthread_t){0}, NULL, serve, next_client());
    one_by_one(NULL);
}
