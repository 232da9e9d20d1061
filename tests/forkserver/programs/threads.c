/* Threads that start before the input is read, and threads that wait for each other in every way.
 */
#include "scenario.h"

#include <poll.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <time.h>

#define POOL_SIZE 3
#define MS        1000000L

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER, other_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work_came = PTHREAD_COND_INITIALIZER, work_done = PTHREAD_COND_INITIALIZER;
static int waiting_jobs, done_jobs;
static int wakeups, answers[2];
static pthread_t signal_taker, sleepers[2];
static sem_t rung;
static timer_t early_timer;
static atomic_int flag;
static __thread int own_number;

static pthread_t start(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

static long now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / MS;
}

static void *serve_jobs(void *number)
{
    own_number = (int)(long)number;
    pthread_mutex_lock(&lock);
    for (;;) {
        while (!waiting_jobs)
            pthread_cond_wait(&work_came, &lock);
        CHECK(own_number == (long)number);
        waiting_jobs--;
        done_jobs++;
        pthread_cond_signal(&work_done);
    }
}

static void *serve_events(void *unused)
{
    int set = epoll_create1(0);
    struct epoll_event event = {EPOLLIN};
    CHECK(epoll_ctl(set, EPOLL_CTL_ADD, wakeups, &event) == 0);
    for (eventfd_t count; TEMP_FAILURE_RETRY(epoll_wait(set, &event, 1, -1)) == 1;) {
        CHECK(eventfd_read(wakeups, &count) == 0);
        if (count == 'x')
            exit(7);
        if (count == 'c')
            crash();
        CHECK(write(answers[1], &count, 1) == 1);
    }
    CHECK(!"woken for nothing");
    return unused;
}

static void *serve_signals(void *set)
{
    for (int number; sigwait(set, &number) == 0;)
        sem_post(&rung);
    return NULL;
}

static void ignore(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
}

static void *await_interruption(void *polls)
{
    CHECK((polls ? poll(&(struct pollfd){answers[0]}, 1, -1) : pause()) < 0 && errno == EINTR);
    return NULL;
}

static void ring(union sigval unused)
{
    (void)unused;
    sem_post(&rung);
}

SCENARIO(nothing)
{
}

SCENARIO(pool)
{
    pthread_mutex_lock(&lock);
    CHECK(done_jobs == 0);
    waiting_jobs = 10;
    pthread_cond_broadcast(&work_came);
    while (done_jobs < 10)
        pthread_cond_wait(&work_done, &lock);
}

SCENARIO(event_loop)
{
    char answer;
    CHECK(eventfd_write(wakeups, 'a') == 0 && read(answers[0], &answer, 1) == 1 && answer == 'a');
}

SCENARIO(exit_in_early_thread)
{
    eventfd_write(wakeups, 'x');
    pause();
}

SCENARIO(crash_in_early_thread)
{
    eventfd_write(wakeups, 'c');
    pause();
}

SCENARIO(signals_for_early_thread)
{
    CHECK(pthread_kill(signal_taker, SIGUSR1) == 0 && sem_wait(&rung) == 0);
    CHECK(kill(getpid(), SIGUSR1) == 0 && sem_wait(&rung) == 0);
}

SCENARIO(interrupts_early_threads)
{
    handle(SIGUSR2, ignore, 0);
    for (size_t i = 0; i < LENGTH(sleepers); i++)
        CHECK(pthread_kill(sleepers[i], SIGUSR2) == 0 && pthread_join(sleepers[i], NULL) == 0);
}

SCENARIO(timer_with_a_thread)
{
    CHECK(timer_settime(early_timer, 0, &(struct itimerspec){{0}, {0, 20 * MS}}, NULL) == 0);
    CHECK(sem_wait(&rung) == 0);
}

SCENARIO(periodic_descriptor)
{
    long began = now_ms();
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    CHECK(timerfd_settime(timer, 0, &(struct itimerspec){{0, 10 * MS}, {0, 10 * MS}}, NULL) == 0);
    for (uint64_t total = 0, count; total < 4; total += count)
        CHECK(read(timer, &count, sizeof count) == sizeof count);
    CHECK(now_ms() - began >= 39);
}

static void *raise_flag(void *delay_us)
{
    usleep((useconds_t)(long)delay_us);
    flag++;
    return NULL;
}

SCENARIO(spin_until_another_is_done)
{
    start(raise_flag, (void *)2000);
    while (!flag)
        continue;
}

SCENARIO(yield_or_poll_until_another_is_done)
{
    start(raise_flag, (void *)5000);
    while (!flag)
        sched_yield();
    start(raise_flag, (void *)5000);
    while (flag == 1)
        poll(&(struct pollfd){answers[0], POLLIN}, 1, 0);
    start(raise_flag, (void *)5000);
    while (flag == 2)
        __builtin_ia32_pause();
}

SCENARIO(sleeps_end_in_order)
{
    start(raise_flag, (void *)60000);
    pthread_t sooner = start(raise_flag, (void *)1000);
    CHECK(pthread_join(sooner, NULL) == 0 && flag == 1);
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    CHECK(sem_timedwait(&rung, &limit) < 0 && errno == ETIMEDOUT);
}

static void *drain(void *fd)
{
    long total = 0;
    char part[1000];
    for (ssize_t got; (got = read((int)(long)fd, part, sizeof part)) > 0;)
        total += got;
    return (void *)total;
}

SCENARIO(write_larger_than_a_pipe)
{
    static char data[300000];
    int ends[2];
    void *total;
    CHECK(pipe(ends) == 0);
    pthread_t reader = start(drain, (void *)(long)ends[0]);
    CHECK(write(ends[1], data, sizeof data) == sizeof data && close(ends[1]) == 0);
    CHECK(pthread_join(reader, &total) == 0 && (long)total == sizeof data);
}

static void *echo_slowly(void *fd)
{
    for (char letter; read((int)(long)fd, &letter, 1) == 1; usleep(100))
        CHECK(write((int)(long)fd, &letter, 1) == 1);
    return NULL;
}

SCENARIO(sockets)
{
    static char data[1 << 20];
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    CHECK(write(ends[0], data, 60000) == 60000 && write(ends[0], data, 1) == 1);
    start(drain, (void *)(long)ends[1]);
    struct msghdr message = {.msg_iov = &(struct iovec){data, sizeof data}, .msg_iovlen = 1};
    CHECK(sendmsg(ends[0], &message, 0) == sizeof data);

    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    start(echo_slowly, (void *)(long)ends[1]);
    CHECK(write(ends[0], "abc", 3) == 3 && recv(ends[0], data, 3, MSG_WAITALL) == 3);
    struct timeval limit = {0, 1000};
    CHECK(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) == 0);
    CHECK(read(ends[0], data, 1) < 0 && errno == EAGAIN);
}

static void *write_to_fifo(void *unused)
{
    CHECK(write(open("fifo", O_WRONLY), "x", 1) == 1);
    return unused;
}

SCENARIO(named_pipe)
{
    char letter;
    CHECK(mkfifo("fifo", 0600) == 0);
    start(write_to_fifo, NULL);
    CHECK(read(open("fifo", O_RDONLY), &letter, 1) == 1 && unlink("fifo") == 0);
}

static void *take_own_signals(void *unused)
{
    sigset_t all;
    int ends[2];
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    CHECK(pipe(ends) == 0 && close(ends[0]) == 0 && write(ends[1], "x", 1) < 0);
    flag = 1;
    CHECK(sem_wait(&rung) == 0 && sigdelset(&all, SIGPIPE) == 0);
    for (int i = 0; i < 3; i++)
        CHECK(sigwaitinfo(&all, NULL) == SIGRTMIN);
    return unused;
}

SCENARIO(blocked_signals_stay_with_their_thread)
{
    pthread_t thread = start(take_own_signals, NULL);
    while (!flag)
        sched_yield();
    for (int i = 0; i < 3; i++)
        CHECK(pthread_kill(thread, SIGRTMIN) == 0);
    CHECK(sem_post(&rung) == 0 && pthread_join(thread, NULL) == 0);
}

static void *lock_file(void *unused)
{
    flag = 1;
    CHECK(flock(open("locked", O_RDONLY), LOCK_EX) == 0 && flag == 2);
    return unused;
}

SCENARIO(file_lock)
{
    int fd = open("locked", O_RDWR | O_CREAT, 0600);
    CHECK(flock(fd, LOCK_EX) == 0);
    pthread_t thread = start(lock_file, NULL);
    while (!flag)
        sched_yield();
    usleep(3000);
    flag = 2;
    CHECK(close(fd) == 0 && pthread_join(thread, NULL) == 0);
}

static void *take_lock(void *mutex)
{
    CHECK(pthread_mutex_lock(mutex) == 0);
    return NULL;
}

SCENARIO(special_locks)
{
    pthread_mutex_t mutex;
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    pthread_mutexattr_setprotocol(&kind, PTHREAD_PRIO_INHERIT);
    CHECK(pthread_mutex_init(&mutex, &kind) == 0 && pthread_mutex_lock(&mutex) == 0);
    pthread_t thread = start(take_lock, &mutex);
    usleep(1000);
    CHECK(pthread_mutex_unlock(&mutex) == 0 && pthread_join(thread, NULL) == 0);
    CHECK(pthread_mutex_lock(&mutex) == EOWNERDEAD);
}

SCENARIO(name_and_user)
{
    CHECK(pthread_setname_np(signal_taker, "taker") == 0 && setuid(getuid()) == 0);
    CHECK(sched_getcpu() >= 0);
}

static void *fork_here(void *unused)
{
    pid_t child = fork();
    if (!child)
        _exit(pthread_join(start(raise_flag, NULL), NULL) == 0 && gettid() == getpid() ? 3 : 4);
    CHECK(wait_status(child) == 3 << 8);
    return unused;
}

SCENARIO(fork_in_a_thread)
{
    CHECK(pthread_join(start(fork_here, NULL), NULL) == 0);
}

static void *count_racily(void *total)
{
    for (int i = 0; i < 300000; i++)
        if (++*(volatile int *)total % 7 == own_number)
            own_number = (own_number + 3) % 7;
    return NULL;
}

SCENARIO(race)
{
    int total = 0;
    pthread_t first = start(count_racily, &total), second = start(count_racily, &total);
    CHECK(pthread_join(first, NULL) == 0 && pthread_join(second, NULL) == 0);
}

/* These never end. */

SCENARIO(waits_for_ever)
{
    sem_wait(&rung);
}

SCENARIO(waits_on_a_timer)
{
    for (;;)
        poll(&(struct pollfd){answers[0], POLLIN}, 1, 10);
}

static void *tick(void *unused)
{
    while (usleep(1000) == 0)
        continue;
    return unused;
}

SCENARIO(waits_and_then_crashes)
{
    start(tick, NULL);
    for (int i = 0; i < 100; i++)
        usleep(100);
    usleep(200000);
    crash();
}

static void *take_both(void *unused)
{
    pthread_mutex_lock(&other_lock);
    flag = 1;
    pthread_mutex_lock(&lock);
    return unused;
}

SCENARIO(waits_in_a_deadlock)
{
    pthread_mutex_lock(&lock);
    start(take_both, NULL);
    while (!flag)
        sched_yield();
    pthread_mutex_lock(&other_lock);
}

static void *read_input(void *path)
{
    exit(scenario_main(path));
}

/* With a second argument, a later thread reads the input. */
int main(int argc, char **argv)
{
    static sigset_t awaited;
    sigaddset(&awaited, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &awaited, NULL);
    wakeups = eventfd(0, 0);
    CHECK(pipe(answers) == 0 && sem_init(&rung, 0, 0) == 0);
    for (long number = 1; number <= POOL_SIZE; number++)
        start(serve_jobs, (void *)number);
    start(serve_events, NULL);
    signal_taker = start(serve_signals, &awaited);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = ring};
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &early_timer) == 0);
    sleepers[0] = start(await_interruption, NULL);
    sleepers[1] = start(await_interruption, answers);
    usleep(30000); /* so that all are asleep */
    puts("prepared");
    fflush(stdout);
    if (argc > 2)
        pthread_join(start(read_input, argv[1]), NULL);
    return scenario_main(argv[1]);
}
