/* handlers.c: standard input names what goes wrong, and what the handler does about it. */
#include <assert.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static char fault[16], reaction[16];
static char *volatile page;
static volatile int zero;
static sigjmp_buf way_out;

static int is(const char *text, const char *word)
{
    return strcmp(text, word) == 0;
}

/* It ends further down than the handler ran, and leaves the signal's frame as it was. */
APART static void exit_deep(void)
{
    volatile char *untouched = __builtin_alloca(20000 + zero);
    untouched[0] = 0;
    _exit(3);
}

static void react(int number, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    (void)info;
    if (is(reaction, "exit"))
        exit(1);
    if (is(reaction, "succeed"))
        _exit(0);
    if (is(reaction, "jump") || is(reaction, "jump_masked"))
        siglongjmp(way_out, 1);
    if (is(reaction, "mend")) {
        mprotect(page, 1, PROT_WRITE);
        return;
    }
    if (is(reaction, "redirect")) {
        registers[REG_RIP] = (greg_t)exit_deep;
        registers[REG_RSP] = (registers[REG_RSP] & -16) - 8;
        return;
    }
    signal(number, SIG_DFL);
    if (is(reaction, "abort"))
        abort();
    if (is(reaction, "fault"))
        page[1] = 2;
    raise(is(reaction, "kill") ? SIGKILL : is(reaction, "terminate") ? SIGTERM : number);
}

APART static int recurse(volatile char *outer)
{
    volatile char inner[200] = {*outer};
    return zero ? 0 : recurse(inner) + inner[1];
}

APART static void *go_wrong(void *unused)
{
    if (is(fault, "write") || is(fault, "thread"))
        *page = 1;
    if (is(fault, "divide"))
        zero = (int)strlen(fault) / zero;
    if (is(fault, "bus"))
        zero = *(volatile int *)mmap(NULL, 1, PROT_READ, MAP_SHARED, memfd_create("", 0), 0);
    if (is(fault, "illegal"))
        __asm__ volatile("ud2");
    if (is(fault, "trap"))
        __asm__ volatile("int3");
    if (is(fault, "overflow"))
        zero = recurse(fault);
    if (is(fault, "abort"))
        abort();
    if (is(fault, "signal"))
        raise(SIGUSR1);
    assert(!is(fault, "assert"));
    return unused;
}

static void install(void)
{
    static char room[1 << 17];
    static const int numbers[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGUSR1};
    if (is(fault, "overflow"))
        sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, NULL);
    struct sigaction action = {.sa_sigaction = react, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        sigaction(numbers[i], &action, NULL);
}

int main(void)
{
    if (scanf("%15s %15s", fault, reaction) != 2)
        return 1;
    page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!is(reaction, "none"))
        install();
    if (sigsetjmp(way_out, !is(reaction, "jump_masked")))
        exit_deep();
    pthread_t thread;
    if (is(fault, "thread") && !pthread_create(&thread, NULL, go_wrong, NULL))
        pthread_join(thread, NULL);
    else
        go_wrong(NULL);
    return 3;
}
