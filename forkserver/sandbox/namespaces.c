#include "forkserver/sandbox/namespaces.h"

#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "forkserver/sandbox/children.h"
#include "forkserver/sandbox/endpoints.h"
#include "forkserver/sandbox/mounts.h"
#include "forkserver/sandbox/stand_ins.h"
#include "forkserver/sandbox/target.h"
#include "util/alloc.h"
#include "util/file.h"

struct verdict {
    int code;
    struct error error;
};

static bool write_proc(pid_t pid, const char *name, const char *text)
{
    AUTO_FREE char *path = alloc_format("/proc/%d/%s", pid, name);
    AUTO_CLOSE int fd = open(path, O_WRONLY);
    return fd >= 0 && write(fd, text, strlen(text)) > 0;
}

/* Root keeps every id that it has, or it could no longer read the files of other users. */
static bool map_all_ids(pid_t pid, const char *name)
{
    AUTO_FREE char *path = alloc_format("/proc/self/%s", name);
    AUTO_FREE char *own = NULL;
    if (geteuid() || file_read(path, 64 * KIB, &own, NULL, &(struct error){0}))
        return false;
    char map[4096] = "", *rest = own;
    for (size_t used = 0; used < sizeof map - 64 && *(rest += strspn(rest, " \n"));) {
        unsigned long first = strtoul(rest, &rest, 10);
        strtoul(rest, &rest, 10);
        unsigned long count = strtoul(rest, &rest, 10);
        used += (size_t)sprintf(map + used, "%lu %lu %lu\n", first, first, count);
    }
    return write_proc(pid, name, map);
}

static bool map_ids(pid_t pid, const char *name, unsigned own)
{
    AUTO_FREE char *line = alloc_format("%u %u 1\n", own, own);
    return map_all_ids(pid, name) || write_proc(pid, name, line);
}

/* The target may talk to itself. */
static void raise_loopback(void)
{
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM, 0);
    ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP});
}

/* This holds only in our network namespace, and must come before /proc is read-only. */
static void free_low_ports(void)
{
    AUTO_CLOSE int fd = open("/proc/sys/net/ipv4/ip_unprivileged_port_start", O_WRONLY);
    file_write_all(fd, (struct bytes){(const uint8_t *)"0", 1});
}

static int start_target(struct plan *plan, const path_list *writable, int *listener,
                        struct error *error)
{
    if (plan->request.serves)
        free_low_ports();
    struct view view;
    int code = mounts_build(plan, writable, &view, error);
    if (code)
        return code;
    stand_ins_mount(plan);
    if ((code = endpoints_close(plan, &view, listener, error)))
        return code;
    raise_loopback();
    plan->reply.confinement = CONFINEMENT_NAMESPACES;
    return target_start(plan, NULL, error);
}

/* Until no child is left, and with none of the descriptors that others wait to see closed. */
static void serve(int listener)
{
    if (listener >= 0)
        listener = dup2(listener, 0);
    close_range((unsigned)(listener + 1), ~0U, 0);
    struct pollfd events[] = {{children_watch(), POLLIN}, {listener, POLLIN}};
    while (children_reap(events[0].fd)) {
        poll(events, COUNT_OF(events), -1);
        if (events[1].revents & POLLIN)
            endpoints_answer(listener);
    }
}

/* Process 1 of the namespace, which cannot be the target because it is spared most signals. When
 * it dies, the kernel kills all the others. It keeps its capabilities, so they cannot trace it. */
_Noreturn static void run_init(struct plan *plan, const path_list *writable, int parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    char mapped;
    if (read(parent, &mapped, 1) != 1)
        _exit(1);
    struct verdict verdict = {0};
    int listener = -1;
    verdict.code = start_target(plan, writable, &listener, &verdict.error);
    if (write(parent, &verdict, sizeof verdict) < 0 || verdict.code)
        _exit(1);
    serve(listener);
    _exit(0);
}

int namespaces_start(struct plan *plan, struct error *error)
{
    path_list writable = mounts_find_writable(plan);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends))
        return error_system(error, "cannot create a socket");
    AUTO_CLOSE int init_socket = ends[0];
    long flags = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC;
    pid_t init = (pid_t)syscall(SYS_clone, flags | SIGCHLD, NULL, NULL, NULL, 0);
    if (init == 0) {
        close(init_socket);
        run_init(plan, &writable, ends[1]);
    }
    file_cleanup(&ends[1]);
    if (init < 0)
        return error_system(error, "cannot create a user namespace");

    struct verdict verdict = {-ECHILD, {"the first process of the namespaces died"}};
    if (!write_proc(init, "setgroups", "deny") || !map_ids(init, "uid_map", geteuid()) ||
        !map_ids(init, "gid_map", getegid()) || write(init_socket, "", 1) != 1 ||
        read(init_socket, &verdict, sizeof verdict) < 0)
        verdict.code = error_system(&verdict.error, "cannot set up a user namespace");
    if (verdict.code) {
        *error = verdict.error;
        kill(init, SIGKILL);
        waitpid(init, NULL, 0);
    }
    return verdict.code;
}
