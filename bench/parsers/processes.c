/* Parses the named file with the help of threads or processes, as one of these macros says:
 *   IDLE         alone, beside four threads that wait for ever
 *   POOL         in one of four threads that wait for work
 *   FORK         in a child
 *   EXEC_HELPER  alone, from the output of cat
 *   EXEC_PARSER  alone, and then again in a child that runs this program anew
 * With none, it works alone. */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "parse.h"

#define THREADS 4

static char text[1 << 20];
static size_t size;

static void read_all(int fd)
{
    for (ssize_t got; (got = read(fd, text + size, sizeof text - size)) > 0;)
        size += got;
    close(fd);
}

#if defined IDLE || defined POOL
static sem_t work, done;
static int result;

static void *serve(void *unused)
{
    while (sem_wait(&work) == 0) {
        result = parse(text, size);
        sem_post(&done);
    }
    return unused;
}

static void start_threads(void)
{
    sem_init(&work, 0, 0);
    sem_init(&done, 0, 0);
    pthread_t thread;
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&thread, NULL, serve, NULL))
            exit(2);
}
#endif

#if defined FORK || defined EXEC_HELPER || defined EXEC_PARSER
static int await_child(void)
{
    int status;
    return wait(&status) < 0 || status != 0;
}
#endif

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
#if defined IDLE || defined POOL
    start_threads();
#endif

#ifdef EXEC_HELPER
    int ends[2];
    if (pipe(ends))
        return 2;
    if (fork() == 0) {
        dup2(ends[1], STDOUT_FILENO);
        execl("/bin/cat", "cat", argv[1], NULL);
        _exit(2);
    }
    close(ends[1]);
    read_all(ends[0]);
    if (await_child())
        return 2;
#else
    read_all(open(argv[1], O_RDONLY));
#endif

#if defined POOL
    sem_post(&work);
    sem_wait(&done);
    return result;
#elif defined FORK
    if (fork() == 0)
        _exit(parse(text, size));
    return await_child();
#elif defined EXEC_PARSER
    int status = parse(text, size);
    if (argc > 2)
        return status;
    if (fork() == 0) {
        execl(argv[0], argv[0], argv[1], "again", NULL);
        _exit(2);
    }
    return await_child();
#else
    return parse(text, size);
#endif
}
