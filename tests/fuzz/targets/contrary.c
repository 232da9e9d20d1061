/* Programs that a late snapshot runs wrongly, and ones that only seem so. Usage: contrary KIND FILE
 * Each aborts on an input that starts with "!", if it gets as far as parsing. */
#define _GNU_SOURCE 1
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/sem.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const char *path;
static char input[64];

static void load_from(FILE *file)
{
    if (!file || !fread(input, 1, sizeof input - 1, file))
        exit(2);
}

static void load(void)
{
    load_from(fopen(path, "rb"));
}

#define LETTER(letter)                                                                             \
    if (input[0] == (letter))                                                                      \
    puts(#letter)

static int parse(void)
{
    LETTER('a');
    LETTER('b');
    LETTER('c');
    LETTER('d');
    LETTER('e');
    LETTER('f');
    if (input[0] == '!')
        abort();
    return 0;
}

static int refuse(const char *why)
{
    fprintf(stderr, "%s\n", why);
    return 3;
}

static int semaphore(void)
{
    int id = semget(IPC_PRIVATE, 1, 0600);
    semctl(id, 0, SETVAL, 1);
    load();
    int failed = semop(id, &(struct sembuf){0, -1, IPC_NOWAIT}, 1);
    semctl(id, 0, IPC_RMID);
    return failed ? refuse("busy") : parse();
}

static int expired_timer(void)
{
    int fd = timerfd_create(CLOCK_MONOTONIC, 0);
    timerfd_settime(fd, 0, &(struct itimerspec){.it_value = {0, 1}}, NULL);
    return fd;
}

static int timer(void)
{
    int fd = expired_timer();
    load();
    unsigned long long ticks;
    return read(fd, &ticks, sizeof ticks) > 0 ? parse() : refuse("no tick");
}

/* The lock goes with the first run that gives it up. */
static int lock(void)
{
    char name[64];
    int held = fileno(tmpfile());
    snprintf(name, sizeof name, "/proc/self/fd/%d", held);
    int other = open(name, O_RDONLY);
    flock(held, LOCK_EX);
    load();
    int is_held = flock(other, LOCK_EX | LOCK_NB);
    flock(held, LOCK_UN);
    return is_held ? parse() : refuse("lost the lock");
}

static int has_own_pid(void)
{
    char self[32] = "";
    return readlink("/proc/self", self, sizeof self - 1) > 0 && atoi(self) == getpid();
}

static int pid(void)
{
    load();
    return has_own_pid() ? parse() : refuse("who am I?");
}

/* Only what follows a seed that starts with "S" is wrong. */
static int pid_later(void)
{
    load();
    if (input[0] == 'S')
        return 0;
    int own = has_own_pid();
    parse();
    return own ? 0 : 3;
}

static int helper(void)
{
    int ends[2];
    char answer = 0;
    if (pipe(ends))
        return 2;
    if (!fork())
        _exit(write(ends[1], "y", 1) != 1);
    close(ends[1]);
    load();
    return read(ends[0], &answer, 1) == 1 && wait(NULL) > 0 ? parse() : refuse("no answer");
}

static int filter(void)
{
    char command[4200];
    snprintf(command, sizeof command, "gzip -dcf '%s'", path);
    load_from(popen(command, "r"));
    return parse();
}

static int verdict(void)
{
    char command[4200];
    snprintf(command, sizeof command, "grep -q n '%s'", path);
    if (system(command) == 0)
        abort();
    return 0;
}

static long long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

/* Work that makes no system call takes no made-up time. */
static int rate(void)
{
    load();
    long long start = now();
    for (volatile int i = 0; i < 10000000; i++)
        continue;
    return now() - start > 1000000 ? parse() : refuse("too fast");
}

static int has_company(void)
{
    char line[512];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        if (strstr(line, "memfd:"))
            return 1;
    return 0;
}

static int maps(void)
{
    load();
    fputs("looking around\n", stderr);
    return has_company() ? 3 : parse();
}

static int maps_once(void)
{
    load();
    if (input[0] == 'm')
        return has_company() ? 3 : 4;
    return 0;
}

static int native_crash(void)
{
    load();
    if (input[0] == 'n' && !has_company())
        abort();
    return input[0] == 'n';
}

static int slow_crash(void)
{
    load();
    if (input[0] != 'n')
        return 0;
    if (has_company())
        for (volatile int spin = 1; spin;)
            continue;
    abort();
}

static int chatter(void)
{
    long long start = now();
    load();
    time_t date = time(NULL);
    printf("%s%d %p %p %s %lld ns\n", ctime(&date), getpid(), (void *)&date, malloc(1), path,
           now() - start);
    return parse();
}

static int memory_use(void)
{
    load();
    long pages = 0;
    if (fscanf(fopen("/proc/self/statm", "r"), "%ld", &pages) == 1)
        printf("%9ld pages\n", pages);
    return parse();
}

static int coin(void)
{
    load();
    unsigned char side;
    return getentropy(&side, 1) ? 2 : parse() + side % 2;
}

static int branchless(void)
{
    _exit(read(open(path, O_RDONLY), input, 1) < 0);
}

static int flood(void)
{
    load();
    for (int i = 0; i < 30000; i++)
        puts("more and more");
    return parse();
}

int main(int argc, char **argv)
{
#define KIND(name)                                                                                 \
    {                                                                                              \
#name, name                                                                                \
    }
    static const struct {
        const char *name;
        int (*run)(void);
    } kinds[] = {
        KIND(semaphore), KIND(timer),        KIND(lock),       KIND(pid),     KIND(pid_later),
        KIND(helper),    KIND(filter),       KIND(verdict),    KIND(rate),    KIND(maps),
        KIND(maps_once), KIND(native_crash), KIND(slow_crash), KIND(chatter), KIND(memory_use),
        KIND(coin),      KIND(flood),        KIND(branchless),
    };
    path = argv[argc - 1];
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (strcmp(argv[1], kinds[i].name) == 0)
            return kinds[i].run();
    return 2;
}
