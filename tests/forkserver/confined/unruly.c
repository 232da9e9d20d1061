/* unruly.c: misbehaves as the first byte of its input says. Each runaway stops by itself a little
 * past slime-pt's limit, and every process ends within a minute.
 *
 *     unruly INPUT [PORT | PID] */
#define _GNU_SOURCE 1
#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define MIB      ((size_t)1 << 20)
#define LIFETIME 60

static char megabyte[MIB];

static void linger(void)
{
    alarm(LIFETIME);
    for (;;)
        pause();
}

static char *map(size_t size)
{
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        exit(3);
    return memory;
}

static void eat_memory(void)
{
    size_t size = 2300 * MIB;
    char *memory = map(size);
    madvise(memory, size, MADV_HUGEPAGE);
    for (size_t at = 0; at < size; at += 4096)
        memory[at] = 1;
    linger();
}

static void fill_disk(void)
{
    int fd = open("filler", O_WRONLY | O_CREAT, 0600);
    for (int i = 0; i < 300 && write(fd, megabyte, MIB) > 0; i++)
        continue;
    linger();
}

static void make_files(void)
{
    for (int i = 0; i < 70000; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", i);
        close(creat(name, 0600));
    }
    linger();
}

static void spawn(int count)
{
    for (int i = 0; i < count; i++)
        if (!fork()) {
            setsid();
            linger();
        }
}

static void read_terminal(void)
{
    char key;
    if (read(open("/dev/tty", O_RDONLY), &key, 1) < 0)
        exit(4);
}

static void call(int type, const char *port)
{
    struct sockaddr_in address = {AF_INET, htons(strtol(port, NULL, 10)), {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, type, 0);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) || write(fd, "x", 1) < 0)
        exit(5);
}

/* Aborts unless it finds the files as the test made them, and then changes them all. */
static void meddle(const char *input)
{
    char text[8] = "";
    int fd = open("kept", O_RDWR);
    if (read(fd, text, sizeof text) != 4 || strcmp(text, "kept") != 0 || write(fd, "!", 1) != 1 ||
        unlink("doomed") || rename("moved", "elsewhere") || mkdir("made", 0700) ||
        open("made/new", O_WRONLY | O_CREAT | O_EXCL, 0600) < 0)
        abort();
    unlink("slime-out/default/fuzzer_stats");
    unlink(input);
}

int main(int argc, char **argv)
{
    char order = 0;
    if (argc < 2 || read(open(argv[1], O_RDONLY), &order, 1) < 0)
        return 1;
    if (getenv("MEDDLE"))
        meddle(argv[1]);
    const char *allowed = getenv("ORDERS");
    if (allowed && !strchr(allowed, order))
        return 0;
    if (order == 'l' || order == 'o' || order == 'z')
        alarm(LIFETIME);
    switch (order) {
    case 'l':
        for (;;)
            __asm__ volatile("");
    case 'o':
        for (;;)
            (void)!write(1 + (rand() & 1), megabyte, 1000);
    case 'z':
        return raise(SIGSTOP);
    case 's':
        linger();
        break;
    case 'm':
        eat_memory();
        break;
    case 'r':
        map(1024 * 1024 * MIB)[0] = 1;
        return usleep(100000);
    case 'd':
        fill_disk();
        break;
    case 'n':
        make_files();
        break;
    case 'p':
        spawn(280);
        linger();
        break;
    case 'b':
        spawn(2);
        break;
    case 'f':
        return fputs("x", tmpfile()) < 0;
    case 'i':
        return socket(AF_NETLINK, SOCK_RAW, 0) < 0;
    case 'a':
        abort();
    case 'k':
        return kill((pid_t)strtol(argv[2], NULL, 10), SIGKILL) ? 0 : 6;
    case 'y':
        read_terminal();
        break;
    case 't':
    case 'u':
        call(order == 't' ? SOCK_STREAM : SOCK_DGRAM, argv[2]);
    }
    return 0;
}
