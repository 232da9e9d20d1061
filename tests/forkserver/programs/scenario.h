/* scenario.h: a target whose input names what it does: "NAME", or "NAME crash" to crash after. */
#pragma once
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE          ((size_t)4096)
#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define NOINLINE      __attribute__((noinline))

/* The tests take the names from these definitions, which the linker gathers in one array. */
struct scenario {
    const char *name;
    void (*run)(void);
};
extern const struct scenario __start_scenarios[], __stop_scenarios[];
#define SCENARIO(name)                                                                             \
    static void scenario_##name(void);                                                             \
    __attribute__((used, section("scenarios"))) static const struct scenario entry_##name = {      \
        #name, scenario_##name};                                                                   \
    static void scenario_##name(void)

/* A failed check is exit status 99. */
#define CHECK(condition) ((condition) ? (void)0 : scenario_fail(#condition, __LINE__))
static inline void scenario_fail(const char *condition, int line)
{
    fprintf(stderr, "line %d: FAILED %s (errno %d)\n", line, condition, errno);
    _exit(99);
}

static inline char *map_anonymous(void *address, size_t size, int flags)
{
    char *memory = mmap(address, size, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | flags, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

static inline void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
    CHECK(sigaction(number, &action, NULL) == 0);
}

static inline int wait_status(pid_t child)
{
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    return status;
}

static inline void crash(void)
{
    *(volatile int *)PAGE = 1;
}

/* Reads the file at `path`, or standard input if that is NULL. An unknown name exits with 1. */
static inline int scenario_main(const char *path)
{
    static char text[64]; /* glibc's string functions branch on addresses */
    int fd = path ? open(path, O_RDONLY) : 0;
    CHECK(read(fd, text, sizeof text - 1) >= 0);
    if (path)
        close(fd);
    char *ending = text + strcspn(text, " ");
    int crashes = strcmp(ending, " crash") == 0;
    *ending = '\0';
    for (const struct scenario *each = __start_scenarios; each < __stop_scenarios; each++)
        if (strcmp(each->name, text) == 0) {
            each->run();
            if (crashes)
                crash();
            return 0;
        }
    return 1;
}
