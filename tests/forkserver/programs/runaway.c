/* Targets that would go on for ever. Each gives up by itself, in case nothing stops it. */
#include "scenario.h"

#include <time.h>

#define SECONDS 30
#define MIB     ((size_t)1 << 20)

static time_t deadline;

static int may_go_on(void)
{
    if (!deadline)
        deadline = time(NULL) + SECONDS;
    return time(NULL) < deadline;
}

SCENARIO(nothing)
{
}

SCENARIO(twenty_milliseconds)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 50; clock() < end;)
        continue;
}

SCENARIO(loop)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    while (may_go_on())
        continue;
}

SCENARIO(sleep)
{
    sleep(SECONDS);
}

SCENARIO(terminal)
{
    char byte;
    alarm(SECONDS);
    CHECK(read(open("/dev/tty", O_RDONLY), &byte, 1) <= 0 && read(0, &byte, 1) == 0);
}

SCENARIO(output)
{
    while (may_go_on())
        puts("endless");
}

SCENARIO(orphan)
{
    if (fork() == 0) {
        setsid();
        if (fork() != 0)
            _exit(0);
    }
    sleep(SECONDS);
}

SCENARIO(disk)
{
    static char block[MIB];
    for (int i = 0; i < 24; i++) {
        char name[32];
        snprintf(name, sizeof name, "filler%d", i);
        int fd = creat(name, 0600);
        for (int j = 0; j < 64 && write(fd, block, sizeof block) > 0;)
            j++;
    }
    sleep(SECONDS);
}

SCENARIO(memory)
{
    for (int i = 0; i < 48; i++)
        map_anonymous(NULL, 64 * MIB, MAP_PRIVATE | MAP_POPULATE);
    sleep(SECONDS);
}

SCENARIO(processes)
{
    for (int i = 0; i < 400 && fork() > 0;)
        i++;
    sleep(SECONDS);
}

SCENARIO(reservation)
{
    char *space = mmap(NULL, MIB << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(space != MAP_FAILED && mprotect(space, MIB, PROT_READ | PROT_WRITE) == 0);
    space[0] = 1;
    usleep(50000);
}

/* Overwrite the start of each writable mapping that the program did not begin with. */
static char own_maps[1 << 16];

static void read_maps(char *text, size_t size)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    text[fread(text, 1, size - 1, maps)] = '\0';
    fclose(maps);
}

static void scribble(int value, char sharing)
{
    static char maps[sizeof own_maps];
    read_maps(maps, sizeof maps);
    for (char *line = strtok(maps, "\n"); line; line = strtok(NULL, "\n")) {
        uintptr_t start, end;
        char access[5];
        sscanf(line, "%lx-%lx %4s", &start, &end, access);
        if (access[1] == 'w' && access[3] == sharing && !strchr(line, '[') &&
            !strstr(own_maps, line))
            memset((void *)start, value, end - start < 16 * MIB ? end - start : 16 * MIB);
    }
}

SCENARIO(scribble_shared_ones)
{
    scribble(0xff, 's');
}

SCENARIO(scribble_shared_small)
{
    scribble(1, 's');
}

SCENARIO(scribble_shared_zeros)
{
    scribble(0, 's');
}

SCENARIO(scribble_private)
{
    scribble(0x41, 'p');
}

int main(int argc, char **argv)
{
    read_maps(own_maps, sizeof own_maps);
    return scenario_main(argv[argc - 1]);
}
