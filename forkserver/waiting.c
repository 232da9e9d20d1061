#include "forkserver/waiting.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "forkserver/awaited.h"
#include "forkserver/tracee.h"
#include "util/alloc.h"

/* A thread that waits for another says less than the one that it waits for. */
enum weight {
    WEIGHT_NONE,
    WEIGHT_OTHERS,
    WEIGHT_TIME,
    WEIGHT_SIGNAL,
    WEIGHT_INTERNAL,
    WEIGHT_OUTSIDE,
};

struct reason {
    enum weight weight;
    char *text;
};

static struct reason reason(enum weight weight, const char *text)
{
    return (struct reason){weight, alloc_format("%s", text)};
}

static void keep_weightier(struct reason *kept, struct reason other)
{
    if (other.weight > kept->weight) {
        free(kept->text);
        *kept = other;
    } else {
        free(other.text);
    }
}

static struct reason of_descriptor(pid_t tid, int fd, const struct call *call)
{
    AUTO_FREE char *link = alloc_format("/proc/%d/fd/%d", tid, fd);
    char name[PATH_MAX] = "";
    (void)!readlink(link, name, sizeof name - 1);
    if (call->number == SYS_accept || call->number == SYS_accept4)
        return reason(WEIGHT_OUTSIDE, "a connection (a server needs neither @@ nor -f)");
    if (name[0] == '/')
        return (struct reason){WEIGHT_OUTSIDE, alloc_format("something to read from %s", name)};
    if (strncmp(name, "socket:", strlen("socket:")) == 0)
        return reason(WEIGHT_OUTSIDE, "something to arrive on a socket");
    if (strstr(name, "inotify"))
        return reason(WEIGHT_OUTSIDE, "a file to change");
    if (strstr(name, "signalfd"))
        return reason(WEIGHT_SIGNAL, "a signal");
    if (strstr(name, "timerfd"))
        return reason(WEIGHT_TIME, "a timer");
    if (strncmp(name, "pipe:", strlen("pipe:")) == 0)
        return reason(WEIGHT_INTERNAL, "something to read from a pipe");
    return reason(WEIGHT_OTHERS, "an event");
}

static struct reason of_other_call(pid_t tid, const struct call *call)
{
    const struct syscall_row *row = syscall_row(call->number);
    switch (call->number) {
    case SYS_pause:
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
        return reason(WEIGHT_SIGNAL, "a signal");
    case SYS_wait4:
    case SYS_waitid:
        return reason(WEIGHT_OTHERS, "a child process");
    case SYS_futex:
        return reason(WEIGHT_OTHERS, "a lock or another thread");
    case SYS_flock:
    case SYS_fcntl:
        return reason(WEIGHT_OUTSIDE, "a lock on a file");
    case SYS_connect:
        return reason(WEIGHT_OUTSIDE, "a server to take its connection");
    case SYS_msgrcv:
    case SYS_mq_timedreceive:
        return reason(WEIGHT_OUTSIDE, "a message queue");
    case SYS_semop:
    case SYS_semtimedop:
        return reason(WEIGHT_OUTSIDE, "a semaphore");
    default:
        break;
    }
    if (row->files[0].path) {
        int directory = (int)syscall_argument(call, row->files[0].descriptor, AT_FDCWD);
        AUTO_FREE char *path =
            tracee_path(tid, directory, (uint64_t)syscall_argument(call, row->files[0].path, 0));
        return (struct reason){WEIGHT_OUTSIDE,
                               alloc_format("another process to open %s", path ? path : "a FIFO")};
    }
    if (row->effect == EFFECT_FILES)
        return reason(WEIGHT_INTERNAL, "room to write");
    return row->timeout.place ? reason(WEIGHT_TIME, "time to pass") : (struct reason){0};
}

static struct reason of_thread(const struct tracee *tracee)
{
    descriptor_list awaited = awaited_descriptors(tracee->tid, &tracee->call);
    struct reason found = {0};
    array_each (fd, &awaited)
        keep_weightier(&found, of_descriptor(tracee->tid, *fd, &tracee->call));
    array_free(&awaited);
    return found.text ? found : of_other_call(tracee->tid, &tracee->call);
}

char *waiting_describe(const struct tracees *tracees)
{
    struct reason found = {0};
    bool stopped = false;
    array_each (tracee, &tracees->all) {
        char state = tracee_state(tracee->tid);
        stopped |= state == 't' && tracee->call.number == SYS_kill;
        if (state == 'S')
            keep_weightier(&found, of_thread(tracee));
    }
    AUTO_FREE char *text = found.text;
    if (text)
        return alloc_format("it is waiting for %s", text);
    return alloc_format(stopped ? "it has stopped itself" : "it is busy");
}
