/* The state of a process, other than its memory. Each scenario checks that one kind is as at the
 * snapshot, and then changes it, so that it fails on its second run unless the reset is right. */
#include "scenario.h"

#include <ifaddrs.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <time.h>
#include <xmmintrin.h>

/* What main() sets up or notes before it names the input. */
static struct {
    int file, free_descriptor, priority, pipe[2], sockets[2], counter, poller, log;
    timer_t timer;
    pid_t pid, tid;
    char directory[PAGE];
} before;

/* Registers */

SCENARIO(floating_point)
{
    uint16_t control, changed = 0x0f7f;
    __asm__ volatile("fnstcw %0; fldcw %1" : "=m"(control) : "m"(changed));
    CHECK(control == 0x037f && _MM_GET_ROUNDING_MODE() == _MM_ROUND_DOWN);
    _MM_SET_ROUNDING_MODE(_MM_ROUND_UP);
}

/* Ends the run with the FS base and the direction flag spoilt. */
SCENARIO(thread_pointer)
{
    __asm__ volatile("syscall; std; mov %0, %%eax; xor %%edi, %%edi; syscall"
                     :
                     : "i"(SYS_exit_group), "a"(SYS_arch_prctl), "D"(0x1002), "S"(PAGE));
}

/* Descriptors and files */

SCENARIO(new_descriptors)
{
    int ends[2];
    CHECK(open("/dev/zero", O_RDONLY) == before.free_descriptor && pipe(ends) == 0);
    CHECK(fcntl(100, F_GETFD) == -1 && dup2(before.file, 100) == 100);
}

SCENARIO(offset)
{
    char text[3];
    CHECK(read(before.file, text, 3) == 3 && memcmp(text, "ELF", 3) == 0);
}

SCENARIO(closed_descriptor)
{
    CHECK(lseek(before.file, 5, SEEK_CUR) == 6 && close(before.file) == 0);
}

SCENARIO(replaced_descriptor)
{
    struct stat file;
    CHECK(fstat(before.file, &file) == 0 && S_ISREG(file.st_mode));
    CHECK(dup2(open("/dev/zero", O_RDONLY), before.file) == before.file);
}

SCENARIO(closed_streams)
{
    CHECK(close(0) == 0 && close(1) == 0 && close(2) == 0 && open("/dev/zero", O_RDONLY) == 0);
}

SCENARIO(closed_one_by_one)
{
    CHECK(lseek(before.file, 0, SEEK_CUR) == 1);
    for (int fd = 3; fd < 1024; fd++)
        CHECK((close(fd) == 0) == (fd < before.free_descriptor));
    CHECK(open("existing", O_RDONLY) == 3);
}

SCENARIO(closed_range)
{
    CHECK(fcntl(before.file, F_GETFD) == 0 && close_range(3, ~0U, CLOSE_RANGE_CLOEXEC) == 0);
    CHECK(fcntl(before.file, F_GETFD) == FD_CLOEXEC && close_range(1000, ~0U, 0) == 0);
    CHECK(close_range(2, ~0U, 0) == 0 && write(2, "x", 1) == -1 && dup(0) == 2);
    CHECK(close_range(2000, 1000, 0) == -1 && errno == EINVAL);
}

SCENARIO(closed_high_descriptor)
{
    CHECK(dup2(0, 700) == 700 && dup2(0, 701) == 701 && close(700) == 0);
    CHECK(close_range(3, ~0U, 0) == 0 && fcntl(701, F_GETFD) == -1);
}

/* The child shares the memory of its parent, but not the descriptors. */
SCENARIO(descriptors_of_a_vfork)
{
    char byte;
    int null = open("/dev/null", O_RDONLY);
    pid_t child = vfork();
    if (!child)
        _exit(dup2(null, before.file) < 0 || dup2(before.pipe[0], null) < 0 ||
              read(null, &byte, 1) != 1);
    CHECK(wait_status(child) == 0 && read(before.file, &byte, 1) == 1 && byte == 'E');
}

SCENARIO(close_on_exec)
{
    CHECK(fcntl(before.file, F_GETFD) == 0 && fcntl(before.file, F_SETFD, FD_CLOEXEC) == 0);
}

SCENARIO(status_flags)
{
    CHECK(!(fcntl(before.file, F_GETFL) & O_NONBLOCK));
    CHECK(fcntl(before.file, F_SETFL, O_NONBLOCK) == 0);
}

SCENARIO(pipe_content)
{
    char text[4];
    CHECK(read(before.pipe[0], text, 4) == 2 && write(before.pipe[1], "x", 1) == 1);
    CHECK(read(before.sockets[0], text, 4) == -1 && write(before.sockets[1], "x", 1) == 1);
}

/* No other process holds the other ends open. */
SCENARIO(pipe_ends)
{
    char text[4];
    CHECK(close(before.pipe[1]) == 0 && close(before.sockets[1]) == 0);
    CHECK(read(before.pipe[0], text, 4) == 2);
    CHECK(read(before.pipe[0], text, 4) == 0 && read(before.sockets[0], text, 4) == 0);
}

SCENARIO(event_counter)
{
    eventfd_t value;
    CHECK(eventfd_read(before.counter, &value) == 0 && value == 3);
    CHECK(eventfd_write(before.counter, 1) == 0);
}

SCENARIO(epoll_set)
{
    struct epoll_event events[2] = {{EPOLLIN}};
    CHECK(epoll_wait(before.poller, events, 2, 0) == 1 && events[0].data.u64 == 0xfeed0000beef);
    CHECK(epoll_ctl(before.poller, EPOLL_CTL_ADD, before.counter, events) == 0);
    CHECK(epoll_ctl(before.poller, EPOLL_CTL_DEL, before.pipe[0], NULL) == 0);
}

SCENARIO(own_objects)
{
    int size = 0, poller = epoll_create(1), timer = timerfd_create(CLOCK_MONOTONIC, 0);
    CHECK(poller == before.free_descriptor && timer == poller + 1);
    CHECK(timerfd_settime(timer, 0, &(struct itimerspec){.it_value = {100, 0}}, NULL) == 0);
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, timer, &(struct epoll_event){EPOLLIN}) == 0);
    CHECK(getsockopt(before.sockets[0], SOL_SOCKET, SO_PASSCRED, &size, &(socklen_t){4}) == 0 &&
          !size);
    CHECK(setsockopt(before.sockets[0], SOL_SOCKET, SO_PASSCRED, &(int){1}, 4) == 0);
}

/* The kernel does not know the first, but must not hand out its number. */
SCENARIO(real_among_virtual)
{
    char text[4];
    int first = before.free_descriptor, ends[2];
    CHECK(open("/dev/null", O_RDONLY) == first && pipe2(ends, O_CLOEXEC) == 0);
    CHECK(ends[0] == first + 1 && ends[1] == first + 2 && fcntl(ends[1], F_GETFD) == FD_CLOEXEC);
    CHECK(write(ends[1], "abc", 3) == 3 && close(2) == 0 && open(".", O_RDONLY | O_DIRECTORY) == 2);
    CHECK(read(ends[0], text, 1) == 1 && close(ends[1]) == 0);
    CHECK(dup(first) == first + 2 && read(first + 2, text, 4) == 0);
    CHECK(read(ends[0], text, 4) == 2 && fchdir(2) == 0);
}

SCENARIO(passed_descriptor)
{
    char byte, control[CMSG_SPACE(sizeof(int))] = "";
    struct msghdr message = {NULL, 0, &(struct iovec){&byte, 1}, 1, control, sizeof control};
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    *header = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    CHECK(sendmsg(before.sockets[1], &message, 0) == 1 &&
          recvmsg(before.sockets[0], &message, 0) == 1);
    CHECK(memcmp(CMSG_DATA(header), &before.free_descriptor, sizeof(int)) == 0);
}

SCENARIO(null_flags)
{
    CHECK(dup(0) >= 0 && !(fcntl(2, F_GETFL) & O_NONBLOCK) && ioctl(2, FIONBIO, &(int){1}) == 0);
}

SCENARIO(open_file_content)
{
    char text[4];
    CHECK(pread(before.log, text, 4, 0) == 2 && text[0] == 'a');
    CHECK(write(before.log, "c", 1) == 1 && pwrite(before.log, "!", 1, 0) == 1);
}

SCENARIO(file_lock)
{
    CHECK(flock(open("existing", O_RDONLY), LOCK_EX | LOCK_NB) == 0);
}

SCENARIO(created_file)
{
    CHECK(write(open("created", O_WRONLY | O_CREAT | O_EXCL, 0600), "x", 1) == 1);
}

SCENARIO(created_tree)
{
    CHECK(mkdir("tree", 0700) == 0 && close(creat("tree/leaf", 0600)) == 0);
    CHECK(symlink("tree", "link") == 0 && rename("tree/leaf", "leaf") == 0);
}

SCENARIO(removed_file)
{
    CHECK(unlink("existing") == 0);
}

SCENARIO(working_directory)
{
    char now[PAGE];
    CHECK(getcwd(now, sizeof now) && strcmp(now, before.directory) == 0 && chdir("/") == 0);
}

SCENARIO(creation_mask)
{
    for (int i = 0; i < 50; i++)
        CHECK(umask(077) == 027 && umask(027) == 077);
    umask(077);
}

/* Signals */

static volatile int received;

static void receive(int number)
{
    received = number;
}

SCENARIO(handlers)
{
    CHECK(signal(SIGUSR1, SIG_IGN) == receive && signal(SIGUSR2, receive) == SIG_DFL);
    CHECK(signal(SIGSEGV, SIG_DFL) == SIG_DFL && signal(SIGSYS, SIG_IGN) == SIG_DFL);
}

SCENARIO(mask)
{
    sigset_t all, old;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &old);
    CHECK(!sigismember(&old, SIGSYS) && !sigismember(&old, SIGUSR1) && sigismember(&old, SIGHUP));
    sigprocmask(SIG_BLOCK, NULL, &old);
    CHECK(sigismember(&old, SIGSYS) && getpid() == before.pid);
}

SCENARIO(pending_signal)
{
    sigset_t pending;
    CHECK(sigpending(&pending) == 0 && !sigismember(&pending, SIGHUP) && raise(SIGHUP) == 0);
}

SCENARIO(signal_stack)
{
    static char stack[16 * PAGE];
    stack_t old, new = {.ss_sp = stack, .ss_size = sizeof stack};
    CHECK(sigaltstack(&new, &old) == 0 && old.ss_flags == SS_DISABLE);
}

SCENARIO(timers)
{
    struct itimerval old;
    CHECK(alarm(100) == 0);
    CHECK(setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {100, 0}}, &old) == 0);
    CHECK(old.it_value.tv_sec == 0);
    CHECK(setitimer(ITIMER_VIRTUAL, &(struct itimerval){0}, &old) == 0 && old.it_value.tv_sec > 90);
}

SCENARIO(posix_timer)
{
    struct itimerspec old, soon = {.it_value = {0, 1000}};
    sigset_t wanted;
    siginfo_t info;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGHUP);
    CHECK(timer_settime(before.timer, 0, &soon, &old) == 0 && old.it_value.tv_sec > 90);
    CHECK(sigwaitinfo(&wanted, &info) == SIGHUP && info.si_value.sival_ptr == &before);
    CHECK(timer_delete(before.timer) == 0);
}

/* The process */

SCENARIO(identity)
{
    char path[64];
    CHECK(getpid() == before.pid && gettid() == before.tid);
    CHECK(tgkill(before.pid, before.tid, SIGUSR1) == 0 && received == SIGUSR1);
    received = 0;
    CHECK(kill(before.pid, SIGUSR1) == 0 && received == SIGUSR1);
    snprintf(path, sizeof path, "/proc/%d/fd/%d", before.pid, dup2(before.file, 90));
    CHECK(access(path, F_OK) == 0);
    snprintf(path, sizeof path, "/proc/self/task/%d/fdinfo/90", before.tid);
    CHECK(open(path, O_RDONLY) >= 0);
}

SCENARIO(limits)
{
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur > 50);
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){50, 50}) == 0);
}

SCENARIO(priority)
{
    CHECK(getpriority(PRIO_PROCESS, 0) == before.priority);
    CHECK(setpriority(PRIO_PROCESS, 0, before.priority + 1) == 0);
}

SCENARIO(scheduling)
{
    CHECK(sched_getscheduler(0) == SCHED_OTHER);
    CHECK(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}) == 0);
}

SCENARIO(process_name)
{
    char name[16];
    CHECK(prctl(PR_GET_NAME, name) == 0 && strcmp(name, "state") == 0);
    CHECK(prctl(PR_SET_NAME, "changed") == 0);
}

/* Locked pages cannot be invalidated. */
SCENARIO(locked_memory)
{
    char *memory = map_anonymous(NULL, PAGE, MAP_PRIVATE);
    CHECK(msync(memory, PAGE, MS_INVALIDATE) == 0 && mlock(memory, PAGE) == 0);
}

SCENARIO(questions)
{
    char answer[256];
    const unsigned long get_termios2 = 0x802c542a;
    CHECK(ioctl(before.file, get_termios2, answer) == -1 && errno == ENOTTY);
    CHECK(ioctl(open("/dev/null", O_WRONLY), get_termios2, answer) == -1 && errno == ENOTTY);
    CHECK(fcntl(before.pipe[0], F_GETPIPE_SZ) > 0 && prctl(PR_GET_DUMPABLE) == 1);
    CHECK(syscall(SYS_personality, 0xffffffff) >= 0 && syscall(SYS_ioprio_get, 1, 0) >= 0);
    CHECK(setuid(getuid()) == 0 && setgid(getgid()) == 0);
}

/* Landlock allows no such socket. */
SCENARIO(network_interfaces)
{
    struct ifaddrs *list;
    CHECK(getifaddrs(&list) == 0 || socket(AF_NETLINK, SOCK_RAW, 0) == -1);
}

SCENARIO(failures)
{
    CHECK(syscall(500) == -1 && errno == ENOSYS);
    CHECK(ioctl(before.pipe[0], 0x12345678, NULL) == -1 && errno == ENOTTY);
    CHECK(prctl(12345) == -1 && chroot("absent") == -1 && listen(before.file, 1) == -1);
    CHECK(execl("absent", "absent", NULL) == -1 && errno == ENOENT);
}

SCENARIO(soft_limit)
{
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur > 50);
    limit.rlim_cur = 50;
    CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0);
}

static void *keep_taking(void *unused)
{
    for (;;) {
        close(open("/dev/zero", O_RDONLY));
        munmap(map_anonymous(NULL, PAGE, MAP_PRIVATE), PAGE);
        free(strdup("in an arena of its own"));
    }
    return unused;
}

SCENARIO(busy_threads_left_running)
{
    CHECK(dup(0) == before.free_descriptor && fcntl(before.free_descriptor + 1, F_GETFD) == -1);
    pthread_t thread;
    for (int i = 0; i < 3; i++)
        CHECK(pthread_create(&thread, NULL, keep_taking, NULL) == 0);
    usleep(1000);
}

static void set_up(const char *self)
{
    sigset_t hangup;
    before.file = open(self, O_RDONLY);
    lseek(before.file, 1, SEEK_SET);
    CHECK(pipe2(before.pipe, O_NONBLOCK) == 0 && getcwd(before.directory, PAGE));
    CHECK(write(before.pipe[1], "ab", 2) == 2);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, before.sockets) == 0);
    CHECK(write(before.log = fileno(tmpfile()), "ab", 2) == 2);
    before.counter = eventfd(3, 0);
    before.poller = epoll_create1(0);
    epoll_ctl(before.poller, EPOLL_CTL_ADD, before.pipe[0],
              &(struct epoll_event){EPOLLIN, {.u64 = 0xfeed0000beef}});
    close(before.free_descriptor = dup(0));
    before.priority = getpriority(PRIO_PROCESS, 0);
    before.pid = getpid();
    before.tid = gettid();
    _MM_SET_ROUNDING_MODE(_MM_ROUND_DOWN);
    umask(027);
    signal(SIGUSR1, receive);
    sigemptyset(&hangup);
    sigaddset(&hangup, SIGHUP);
    sigprocmask(SIG_SETMASK, &hangup, NULL);
}

static void start_timers(void)
{
    struct sigevent event = {{.sival_ptr = &before}, SIGHUP, SIGEV_SIGNAL};
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value = {100, 0}}, NULL);
    CHECK(timer_create(CLOCK_REALTIME, NULL, &before.timer) == 0 && !timer_delete(before.timer));
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &before.timer) == 0);
    timer_settime(before.timer, 0, &(struct itimerspec){.it_value = {100, 0}}, NULL);
}

int main(int argc, char **argv)
{
    set_up(argv[0]);
    start_timers();
    return scenario_main(argv[argc - 1]);
}
