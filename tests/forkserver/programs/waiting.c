/* Waits in all the usual ways, and checks that the clock agrees. The long waits add up to days. */
#include "scenario.h"

#include <linux/futex.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <time.h>
#include <x86intrin.h>

#define MS   1000000L
#define HOUR 3600

static struct {
    long ns;
    time_t date;
    uint64_t ticks;
} start;
static volatile int alarms;

static long now(clockid_t clock)
{
    struct timespec time;
    CHECK(clock_gettime(clock, &time) == 0);
    return time.tv_sec * 1000 * MS + time.tv_nsec;
}

static long ms_passed(void)
{
    return (now(CLOCK_MONOTONIC) - start.ns) / MS;
}

static struct timespec in_ms(clockid_t clock, long ms)
{
    long ns = now(clock) + ms * MS;
    return (struct timespec){ns / (1000 * MS), ns % (1000 * MS)};
}

static void count_alarm(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
    alarms++;
}

SCENARIO(deadline_from_start)
{
    CHECK(ms_passed() < 10 && time(NULL) - start.date <= 1 && __rdtsc() - start.ticks < 100 * MS);
}

SCENARIO(long_sleeps)
{
    struct timeval left = {HOUR, 0};
    struct timespec until = in_ms(CLOCK_REALTIME, HOUR * 1000);
    CHECK(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &until, NULL) == 0 && sleep(HOUR) == 0);
    CHECK(poll(NULL, 0, HOUR * 1000) == 0 && select(0, NULL, NULL, NULL, &left) == 0);
    CHECK(!left.tv_sec && ms_passed() / 1000 == 4 * HOUR && clock() < CLOCKS_PER_SEC);
}

SCENARIO(long_waits_for_nothing)
{
    int ends[2], word = 0;
    sem_t never;
    sigset_t none;
    struct timespec until = in_ms(CLOCK_REALTIME, HOUR * 1000), hour = {HOUR, 0};
    CHECK(!sem_init(&never, 0, 0) && sem_timedwait(&never, &until) == -1 && errno == ETIMEDOUT);
    CHECK(syscall(SYS_futex, &word, FUTEX_WAIT, 0, &hour) == -1 && errno == ETIMEDOUT);
    CHECK(!sigemptyset(&none) && sigtimedwait(&none, NULL, &hour) == -1 && errno == EAGAIN);
    CHECK(epoll_wait(epoll_create(1), &(struct epoll_event){0}, 1, HOUR * 1000) == 0);
    CHECK(pipe(ends) == 0 && poll(&(struct pollfd){ends[0], POLLIN}, 1, HOUR * 1000) == 0);
    CHECK(poll(&(struct pollfd){ends[1], POLLOUT}, 1, HOUR * 1000) == 1);
    CHECK(ms_passed() / 1000 == 5 * HOUR);
}

SCENARIO(long_sleeps_until_the_alarm)
{
    handle(SIGALRM, count_alarm, 0);
    alarm(HOUR);
    CHECK(sleep(HOUR - 1) == 0 && usleep(900000) == 0);
    while (!alarms)
        usleep(30000);
    CHECK(ms_passed() / 1000 <= HOUR);
}

SCENARIO(watches_the_clock)
{
    while (time(NULL) < start.date + 3)
        continue;
}

SCENARIO(works_for_a_while)
{
    while (ms_passed() < 20)
        for (volatile int i = 0; i < 100000; i++)
            continue;
}

SCENARIO(alarm_ends_sleep)
{
    handle(SIGALRM, count_alarm, 0);
    ualarm(20000, 0);
    CHECK(sleep(HOUR) > 0 && alarms == 1);
}

SCENARIO(long_waits_that_the_alarm_ends)
{
    sigset_t blocked, none;
    struct timespec left;
    struct timeval rest = {2 * HOUR, 0};
    handle(SIGALRM, count_alarm, SA_RESTART);
    CHECK(!alarm(HOUR) && pause() == -1 && errno == EINTR && alarms == 1);
    CHECK(!alarm(HOUR) && nanosleep(&(struct timespec){2 * HOUR, 500 * MS}, &left) == -1);
    CHECK(alarms == 2 && left.tv_sec == HOUR);
    CHECK(!alarm(HOUR) && select(0, NULL, NULL, NULL, &rest) == -1 && rest.tv_sec / 2 <= HOUR / 2);
    CHECK(!sigemptyset(&none) && !sigfillset(&blocked) && !sigprocmask(SIG_BLOCK, &blocked, NULL));
    CHECK(!alarm(HOUR) && sigsuspend(&none) == -1 && alarms == 4);
    CHECK(ms_passed() / 1000 == 4 * HOUR);
    /* A signal that is already waiting comes first. */
    CHECK(!alarm(HOUR) && !raise(SIGALRM) && sigsuspend(&none) == -1 && alarm(0) > HOUR / 2);
}

SCENARIO(long_sleeps_past_a_blocked_alarm)
{
    sigset_t signals;
    CHECK(!sigfillset(&signals) && !sigprocmask(SIG_BLOCK, &signals, NULL));
    CHECK(!alarm(HOUR) && sleep(2 * HOUR) == 0 && sigwaitinfo(&signals, NULL) == SIGALRM);
}

SCENARIO(timer_with_a_deadline)
{
    uint64_t count;
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    struct itimerspec left, soon = {.it_value = in_ms(CLOCK_MONOTONIC, HOUR * 1000)};
    CHECK(timerfd_settime(timer, TFD_TIMER_ABSTIME, &soon, NULL) == 0);
    soon.it_value = in_ms(CLOCK_MONOTONIC, 20);
    CHECK(timerfd_settime(timer, TFD_TIMER_ABSTIME, &soon, &left) == 0);
    CHECK(left.it_value.tv_sec > HOUR - 60 && left.it_value.tv_sec < HOUR);
    CHECK(poll(&(struct pollfd){timer, POLLIN}, 1, HOUR * 1000) == 1);
    CHECK(read(timer, &count, sizeof count) == sizeof count);
}

static void *post_later(void *semaphore)
{
    usleep(20000);
    sem_post(semaphore);
    return NULL;
}

SCENARIO(waits_for_a_thread)
{
    sem_t done;
    pthread_t thread;
    struct timespec until = in_ms(CLOCK_REALTIME, HOUR * 1000);
    CHECK(!sem_init(&done, 0, 0) && !pthread_create(&thread, NULL, post_later, &done));
    CHECK(sem_timedwait(&done, &until) == 0 && !pthread_join(thread, NULL));
    until = in_ms(CLOCK_REALTIME, 10);
    CHECK(sem_timedwait(&done, &until) == -1 && ms_passed() >= 30);
}

SCENARIO(long_sleep_once_alone_again)
{
    sem_t done;
    pthread_t thread;
    CHECK(!sem_init(&done, 0, 0) && !pthread_create(&thread, NULL, post_later, &done));
    CHECK(!pthread_join(thread, NULL) && system("true") == 0 && sleep(HOUR) == 0);
}

SCENARIO(sleeps_for_an_orphan)
{
    CHECK(system("(sleep 0.02; : > made) &") == 0);
    for (int i = 0; i < 1000 && access("made", F_OK); i++)
        usleep(10000);
    CHECK(access("made", F_OK) == 0);
}

SCENARIO(new_files_are_of_now)
{
    struct stat file;
    struct statx more;
    int fd = open("new", O_WRONLY | O_CREAT, 0600);
    CHECK(write(fd, "x", 1) == 1 && fstat(fd, &file) == 0 && labs(time(NULL) - file.st_mtime) <= 1);
    CHECK(fsync(fd) == 0 && statx(AT_FDCWD, "new", 0, STATX_BASIC_STATS, &more) == 0);
    CHECK(more.stx_mtime.tv_sec == file.st_mtime && more.stx_ctime.tv_sec == file.st_mtime);
    CHECK(stat("/bin/sh", &file) == 0 && file.st_mtime != more.stx_mtime.tv_sec);
}

SCENARIO(polls_for_a_child)
{
    int status;
    pid_t child = fork();
    if (!child)
        _exit(execlp("sleep", "sleep", "0.03", NULL));
    while (!waitpid(child, &status, WNOHANG))
        usleep(5000);
    CHECK(status == 0 && ms_passed() >= 10);
}

int main(int argc, char **argv)
{
    start.ns = now(CLOCK_MONOTONIC);
    start.date = time(NULL);
    start.ticks = __rdtsc();
    return scenario_main(argv[argc - 1]);
}
