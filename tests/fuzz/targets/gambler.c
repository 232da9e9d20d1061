/* gambler MODE FILE: depends on the clock or on random bytes in the way that MODE names. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

static char input[64];
static volatile long sink;
static sigjmp_buf recovery;

static unsigned draw(void)
{
    unsigned number;
    getrandom(&number, sizeof number, 0);
    return number;
}

static long microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void parse(void)
{
    if (input[0] == 'b')
        if (input[1] == 'u')
            if (input[2] == 'g')
                abort();
}

static void wander(unsigned steps)
{
    for (unsigned i = 0; i < steps; i++)
        sink += i;
}

static void divide_by_work(void)
{
    long before = microseconds();
    wander(20000000);
    sink = sink / ((microseconds() - before) / 1000);
}

static void overflow(void)
{
    volatile char *block = malloc(10);
    block[10] = 1;
    free((void *)block);
}

static void recover(int number)
{
    siglongjmp(recovery, number);
}

static void survive_a_fault(void)
{
    signal(SIGSEGV, recover);
    if (!sigsetjmp(recovery, 1))
        *(volatile int *)sink = 1;
}

/* Adds a byte to the file `starts`. */
static void start_slowly(void)
{
    FILE *log = fopen("starts", "a");
    fputc('.', log);
    fclose(log);
    while (clock() < CLOCKS_PER_SEC / 2)
        wander(100000);
}

int main(int argc, char **argv)
{
    const char *mode = argv[1];
    unsigned early = draw();
    srand(time(NULL));
    if (!strcmp(mode, "slow-start"))
        start_slowly();
    fread(input, 1, sizeof input - 1, fopen(argv[2], "r"));
    if (!strcmp(mode, "wander"))
        wander((early ^ draw() ^ rand() ^ microseconds()) % 200);
    if (!strcmp(mode, "coin") && draw() % 2)
        parse();
    if (!strcmp(mode, "early") && early % 2)
        parse();
    if (!strcmp(mode, "rare") && draw() % 256 == 7)
        parse();
    if (!strcmp(mode, "heap") && input[0] == 'b' && draw() % 64 == 7)
        overflow();
    if (!strcmp(mode, "rate") && input[0] == 'b')
        divide_by_work();
    if (!strcmp(mode, "sleep")) {
        usleep(input[0] == 'z' ? 60000000 : 400000);
        parse();
    }
    if (!strcmp(mode, "survive") && input[3] == 's') {
        survive_a_fault();
        parse();
    }
    return argc < 3;
}
