/* quirks QUIRK [FILE]: a small parser with one quirk, for tests of whole campaigns. */
#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

static volatile unsigned sink;
static const char *quirk;

/* Compiled with -O0, each of these is a branch of its own. */
#define BRANCH(condition) ((condition) ? (void)(sink++) : (void)0)
#define FOUR(test, n)                                                                              \
    (BRANCH(test(n)), BRANCH(test((n) + 1)), BRANCH(test((n) + 2)), BRANCH(test((n) + 3)))
#define SIXTEEN(test) (FOUR(test, 0), FOUR(test, 4), FOUR(test, 8), FOUR(test, 12))

static int is(const char *name)
{
    return strcmp(quirk, name) == 0;
}

static void crash(void)
{
    *(volatile int *)16 = 1;
}

/* Each of the letters a to p has an edge. */
static void parse(const char *text)
{
#define STARTS_WITH(n) (text[0] == 'a' + (n))
    SIXTEEN(STARTS_WITH);
#ifdef REBUILT
    BRANCH(text[0] == 'z');
#endif
}

/* The kernel's files are not made up from the chance value. */
static unsigned long read_number(const char *path, const char *format)
{
    unsigned long number = 0;
    FILE *file = fopen(path, "r");
    if (!file || fscanf(file, format, &number) != 1)
        exit(1);
    fclose(file);
    return number;
}

/* Edges and counts that no input decides. */
static void vary(void)
{
    uint64_t noise = read_number("/proc/sys/kernel/random/uuid", "%lx");
#define HAS_BIT(n) (noise >> (n)&1)
    for (uint64_t turns = noise >> 16 & 63; turns--; noise = noise * 31 + 7)
        SIXTEEN(HAS_BIT);
}

/* No reset can give back the processor time that a process has used. */
static int is_old(void)
{
    return read_number("/proc/self/stat",
                       "%*d %*s %*c %*d %*d %*d %*d %*d %*u %*u %*u %*u %*u %lu") > 0;
}

/* Unlike a sleep, this takes real time. */
static void await_timer(unsigned microseconds)
{
    static char memory[1 << 20];
    struct itimerval left = {.it_value.tv_sec = 1};
    setitimer(ITIMER_PROF, &left, NULL);
    while (left.it_value.tv_sec || left.it_value.tv_usec > 1000000 - microseconds) {
        explicit_bzero(memory, sizeof memory);
        getitimer(ITIMER_PROF, &left);
    }
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
}

/* Ends the program by an uncaught bad_alloc. */
static void ask_too_much(void)
{
    void *(*operator_new)(size_t) = dlsym(dlopen("libstdc++.so.6", RTLD_NOW), "_Znwm");
    operator_new((size_t)1 << 60);
}

static void eat_memory(void)
{
    for (int i = 0; i < 48; i++)
        (void)mmap(NULL, 64 * MIB, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    pause();
}

static void fill_disk(void)
{
    static char block[MIB];
    FILE *file = fopen("filler", "w");
    for (int i = 0; i < 1024; i++)
        fwrite(block, 1, sizeof block, file);
}

static int is_debugged(void)
{
    char status[4096] = "";
    FILE *file = fopen("/proc/self/status", "r");
    return file && fread(status, 1, sizeof status - 1, file) && !strstr(status, "TracerPid:\t0");
}

/* What an input that starts with X does. */
static int misbehave(const char *text)
{
    if (is("twins")) { /* two bugs, and no branch between them */
        volatile unsigned *const places[] = {&sink, NULL};
        *places[text[1] == 'Q'] = 0;
        crash();
    }
    /* Only a plain run is under ptrace, as --no-sandbox lets us see. It waits for a file. */
    while (is("gated") && is_debugged() && access(getenv("QUIRK") ?: "", F_OK))
        usleep(10000);
    if (is("crash") || is("gated") || is("late") || (is("old-crash") && is_old()))
        crash();
    if (is("overflow")) {
        char *block = malloc(strlen(quirk));
        strcpy(block, quirk); /* NOLINT: one byte too many */
        free(block);
    }
    if (is("hang"))
        sleep(30);
    if (is("slow"))
        await_timer(100000);
    if (is("refused"))
        ask_too_much();
    if (is("memory"))
        eat_memory();
    if (is("disk"))
        fill_disk();
    return is("exit") ? 77 : 0;
}

int main(int argc, char **argv)
{
    quirk = argv[1];
    if (is("deaf"))
        return 0;
    if (is("late"))
        usleep(250000);
    char text[64] = "";
    FILE *file = argc > 2 ? fopen(argv[2], "r") : stdin;
    if (!file)
        return 1;
    BRANCH(fread(text, 1, sizeof text - 1, file) > 8);
    parse(text);
    if (is("always-crash") || (is("variable") && getenv("QUIRK") && *text == *getenv("QUIRK")))
        crash();
    if (is("always-hang"))
        sleep(30);
    if (is("vary"))
        vary();
    BRANCH(is("old") && is_old());
    return text[0] == 'X' ? misbehave(text) : 0;
}
