/* Starts processes and programs after it has read its input. As a child, it is given "child" and
 * the name of a scenario. */
#include "scenario.h"

#include <limits.h>
#include <poll.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <time.h>

static char self[PATH_MAX];

static pid_t spawn(char *name)
{
    pid_t child;
    CHECK(posix_spawn(&child, self, NULL, NULL, (char *[]){"other", "child", name, NULL},
                      environ) == 0);
    return child;
}

SCENARIO(nothing)
{
}

SCENARIO(fork_and_wait)
{
    static int runs;
    CHECK(runs++ == 0);
    pid_t child = fork();
    if (!child)
        _exit(runs++);
    CHECK(wait_status(child) == 1 << 8);
}

SCENARIO(vfork_writes)
{
    static _Alignas(PAGE) volatile int written[PAGE];
    CHECK(!written[PAGE / 2]);
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (!child)
        _exit(written[PAGE / 2] = 1); /* NOLINT(clang-analyzer-unix.Vfork) */
    CHECK(wait_status(child) == 1 << 8);
}

SCENARIO(makes_a_file)
{
    CHECK(open("made", O_WRONLY | O_CREAT | O_EXCL, 0600) >= 0);
}

SCENARIO(program_makes_a_file)
{
    CHECK(wait_status(spawn("makes_a_file")) == 0 && access("made", F_OK) == 0);
}

static void check_identity(void)
{
    char name[16] = "";
    sigset_t mask;
    CHECK(read(open("/proc/self/comm", O_RDONLY), name, sizeof name - 1) > 0);
    CHECK(strncmp(name, basename(self), strlen(name) - 1) == 0);
    CHECK(strcmp((char *)getauxval(AT_EXECFN), self) == 0);
    CHECK(signal(SIGHUP, SIG_DFL) == SIG_IGN && signal(SIGINT, SIG_DFL) == SIG_DFL);
    CHECK(sigprocmask(SIG_BLOCK, NULL, &mask) == 0 && sigismember(&mask, SIGUSR2) &&
          !sigismember(&mask, SIGUSR1));
    static _Alignas(16 * PAGE) char aligned;
    char *volatile place = &aligned;
    CHECK((uintptr_t)place % (16 * PAGE) == 0);
    char *grown = sbrk(1 << 20);
    CHECK(grown != (void *)-1 && !grown[(1 << 20) - 1]);
}

SCENARIO(program_knows_itself)
{
    sigset_t mask = {0};
    sigaddset(&mask, SIGUSR2);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    signal(SIGHUP, SIG_IGN);
    signal(SIGINT, _exit);
    CHECK(wait_status(spawn("identity")) == 0);
}

SCENARIO(programs_that_cannot_start)
{
    pid_t child;
    char *words[] = {"x", NULL};
    CHECK(posix_spawn(&child, "/no/such", NULL, NULL, words, environ) == ENOENT);
    CHECK(execv("/etc/passwd", words) < 0 && errno == EACCES);
    CHECK(execv("/etc", words) < 0 && errno == EACCES);
}

SCENARIO(script)
{
    FILE *file = fopen("script", "w");
    fputs("#! /bin/sh  -e \n[ \"$0 $1\" = './script two words' ] && exit 5\n", file);
    CHECK(fchmod(fileno(file), 0700) == 0 && fclose(file) == 0);
    CHECK(system("./script 'two words'") == 5 << 8 && unlink("script") == 0);
}

SCENARIO(rewritten_program)
{
    CHECK(
        system("cat /bin/true > written && ./written && cat /bin/false > written && ! ./written") ==
        0);
}

SCENARIO(children_that_wake_each_other)
{
    static char data[1 << 22];
    int ends[2], done[2];
    CHECK(pipe(ends) == 0 && pipe(done) == 0);
    if (!fork())
        _exit(write(ends[1], data, sizeof data) < 0);
    close(ends[1]);
    if (!fork()) {
        while (read(ends[0], data, sizeof data) > 0)
            continue;
        _exit(0);
    }
    close(done[1]);
    CHECK(poll(&(struct pollfd){done[0], POLLIN}, 1, 600000) == 1);
}

SCENARIO(pipeline)
{
    char line[16] = "";
    FILE *output = popen("seq 30000 | sort -r | head -n 1", "r");
    CHECK(fgets(line, sizeof line, output) && strcmp(line, "9999\n") == 0 && pclose(output) == 0);
}

SCENARIO(sleeps)
{
    usleep(50000);
}

SCENARIO(program_sleeps)
{
    struct timespec before, after;
    clock_gettime(CLOCK_MONOTONIC, &before);
    CHECK(wait_status(spawn("sleeps")) == 0);
    clock_gettime(CLOCK_MONOTONIC, &after);
    CHECK((after.tv_sec - before.tv_sec) * 1000000000 + after.tv_nsec - before.tv_nsec >= 50000000);
}

SCENARIO(kills_a_busy_child)
{
    pid_t child = fork();
    if (!child)
        for (;;)
            continue;
    usleep(3000);
    CHECK(kill(child, SIGKILL) == 0 && wait_status(child) == SIGKILL);
}

SCENARIO(shared_lock)
{
    pthread_barrier_t *barrier = (pthread_barrier_t *)map_anonymous(NULL, PAGE, MAP_SHARED);
    pthread_barrierattr_t kind;
    pthread_barrierattr_init(&kind);
    pthread_barrierattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    CHECK(pthread_barrier_init(barrier, &kind, 2) == 0);
    pid_t child = fork();
    for (int i = 0; i < 5; i++)
        pthread_barrier_wait(barrier);
    if (!child)
        _exit(0);
    CHECK(wait_status(child) == 0);
}

/* By themselves, these end otherwise than a run must. */

SCENARIO(unseen_crash)
{
    crash();
}

SCENARIO(unseen_crash_of_a_program)
{
    spawn("unseen_crash");
}

SCENARIO(unseen_crash_of_a_daemon)
{
    int ends[2];
    CHECK(pipe(ends) == 0 && daemon(1, 1) == 0 && close(ends[1]) == 0);
    CHECK(read(ends[0], ends, 1) == 0);
    for (int i = 0; i < 100; i++)
        usleep(2000);
    crash();
}

SCENARIO(unseen_crash_at_the_parents_death)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    if (!fork()) {
        CHECK(prctl(PR_SET_PDEATHSIG, SIGABRT) == 0 && write(ends[1], "", 1) == 1);
        pause();
    }
    CHECK(read(ends[0], ends, 1) == 1);
}

SCENARIO(unseen_crash_before_a_hang)
{
    if (!fork())
        abort();
    pause();
}

SCENARIO(unseen_idle_helper)
{
    while (!fork())
        pause();
    exit(4);
}

int main(int argc, char **argv)
{
    CHECK(readlink("/proc/self/exe", self, sizeof self - 1) > 0);
    if (argc < 3)
        return scenario_main(argv[1]);
    if (strcmp(argv[2], "identity") == 0)
        check_identity();
    for (const struct scenario *each = __start_scenarios; each < __stop_scenarios; each++)
        if (strcmp(each->name, argv[2]) == 0)
            each->run();
    return 0;
}
