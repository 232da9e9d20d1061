/* Programs of several processes, and ones that never exit. Usage: family KIND FILE
 * Whichever process parses aborts on an input that starts with "!". */
#define _GNU_SOURCE 1
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *self, *operand;
static char input[64];

static void load_from(FILE *file)
{
    if (!file)
        exit(2);
    if (!fread(input, 1, sizeof input - 1, file))
        input[0] = '\0';
}

static void load(void)
{
    load_from(fopen(operand, "rb"));
}

static int parse(void)
{
    if (input[0] == 'a')
        puts("a letter");
    if (input[0] == '1')
        puts("a digit");
    if (input[0] == '!')
        abort();
    return 0;
}

static int reader(void)
{
    load();
    return parse();
}

static int from_stdin(void)
{
    load_from(stdin);
    return parse();
}

static int argument(void)
{
    strncpy(input, operand, sizeof input - 1);
    return parse();
}

static int magic(void)
{
    load();
    if (memcmp(input, "Open sesame", 11) == 0)
        abort();
    return 0;
}

static int overflow(void)
{
    load();
    volatile char *block = malloc(16);
    if (input[0] == '!')
        block[16] = 0;
    free((void *)block);
    return 0;
}

static int status(void)
{
    load();
    if (input[0] == '!')
        exit(23);
    return 0;
}

/* Accepts only punctuation, and never crashes. */
static int gate(void)
{
    load();
    if (input[0] >= '!' && input[0] <= '/')
        return 0;
    return 1;
}

static pid_t start(int (*job)(void))
{
    pid_t child = fork();
    if (!child)
        exit(job());
    return child;
}

static int worker(void)
{
    return waitpid(start(reader), NULL, 0) < 0;
}

/* Runs `family gate`, and crashes itself if that accepts the input. */
static int parent(void)
{
    int verdict;
    if (!fork())
        _exit(execl(self, self, "gate", operand, NULL));
    if (wait(&verdict) > 0 && verdict == 0)
        abort();
    return 0;
}

/* Parses what its worker sends, and never waits for it otherwise. */
static int listener(void)
{
    int ends[2];
    struct iovec part = {input, sizeof input};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
        return 2;
    if (!fork()) {
        load();
        _exit(sendmsg(ends[1], &message, 0) < 0);
    }
    return recvmsg(ends[0], &message, 0) < 0 ? 2 : parse();
}

static int prepare(void)
{
    return close(open("prepared", O_WRONLY | O_CREAT | O_EXCL, 0600)) != 0;
}

/* Says how the preparation went, which can be done only once. */
static int prepared_worker(void)
{
    int failed;
    waitpid(start(prepare), &failed, 0);
    puts("prepared");
    fflush(stdout);
    return failed ? 3 : worker();
}

static int trap(void)
{
    __builtin_trap();
}

static int probes_first(void)
{
    waitpid(start(trap), NULL, 0);
    return reader();
}

static int detach(void)
{
    return daemon(1, 1) ? 2 : reader();
}

static int late_parse(void)
{
    usleep(100000);
    return parse();
}

static int orphan(void)
{
    load();
    start(late_parse);
    return 0;
}

static int rest(void)
{
    for (;;)
        pause();
}

static int tick(void)
{
    for (;;)
        poll(NULL, 0, 20);
}

static int doze(void)
{
    return (int)sleep(1000);
}

static int spin(void)
{
    for (volatile int on = 1; on;)
        continue;
    return 0;
}

static int leave(int (*helper)(void))
{
    load();
    start(helper);
    return parse() + 7;
}

static int leaves_rest(void)
{
    return leave(rest);
}

static int leaves_tick(void)
{
    return leave(tick);
}

static int leaves_doze(void)
{
    return leave(doze);
}

static int leaves_spin(void)
{
    return leave(spin);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *take_lock(void *unused)
{
    pthread_mutex_lock(&lock);
    return unused;
}

/* Spins on "s", and deadlocks on "d". */
static void view(void)
{
    reader();
    if (input[0] == 's')
        spin();
    if (input[0] == 'd') {
        pthread_t thread;
        take_lock(NULL);
        pthread_create(&thread, NULL, take_lock, NULL);
        pthread_join(thread, NULL);
    }
}

static int viewer(void)
{
    view();
    return rest();
}

static int ticking_viewer(void)
{
    view();
    return tick();
}

static int lasting_daemon(void)
{
    if (fork())
        return 9;
    return viewer();
}

static int viewer_with_helper(void)
{
    load();
    start(viewer);
    return wait(NULL);
}

/* Exits, but for an input that starts with "w". */
static int waits_once(void)
{
    reader();
    return input[0] == 'w' ? rest() : 0;
}

static int naps(void)
{
    load();
    for (int i = 0; i < 30; i++)
        usleep(20000);
    return parse() + 5;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(void);
    } kinds[] = {
        {"reader", reader},
        {"stdin", from_stdin},
        {"argument", argument},
        {"magic", magic},
        {"overflow", overflow},
        {"status", status},
        {"gate", gate},
        {"worker", worker},
        {"parent", parent},
        {"prepared_worker", prepared_worker},
        {"detach", detach},
        {"listener", listener},
        {"lasting_daemon", lasting_daemon},
        {"probes_first", probes_first},
        {"orphan", orphan},
        {"rest", rest},
        {"leaves_rest", leaves_rest},
        {"leaves_tick", leaves_tick},
        {"leaves_doze", leaves_doze},
        {"leaves_spin", leaves_spin},
        {"viewer", viewer},
        {"ticking_viewer", ticking_viewer},
        {"viewer_with_helper", viewer_with_helper},
        {"waits_once", waits_once},
        {"naps", naps},
    };
    self = argv[0];
    operand = argv[argc - 1];
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (strcmp(argv[1], kinds[i].name) == 0)
            return kinds[i].run();
    return 2;
}
