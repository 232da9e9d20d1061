/* Faults that go to a handler. Each scenario ends with exit status 3, inside it or outside. */
#include "scenario.h"

#include <setjmp.h>

static sigjmp_buf recovery;

/* Its buffer covers the frame of an earlier signal, and leaves that whole. */
static NOINLINE void leave_from_deep(void)
{
    char buffer[16 * PAGE];
    __asm__ volatile("" ::"r"(buffer));
    _exit(3);
}

static void recover(int number)
{
    siglongjmp(recovery, number);
}

static void unblock_and_leave(int number)
{
    sigset_t none;
    sigemptyset(&none);
    CHECK(number == SIGSEGV && sigprocmask(SIG_SETMASK, &none, NULL) == 0);
    leave_from_deep();
}

static void restore_mask_and_leave(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    CHECK(sigprocmask(SIG_SETMASK, &((ucontext_t *)context)->uc_sigmask, NULL) == 0);
    leave_from_deep();
}

static NOINLINE void fault_from_deep(void)
{
    char buffer[PAGE];
    crash();
    __asm__ volatile("" ::"r"(buffer));
}

SCENARIO(ends_inside)
{
    signal(SIGSEGV, unblock_and_leave);
    fault_from_deep();
}

SCENARIO(ends_inside_with_the_mask)
{
    handle(SIGSEGV, restore_mask_and_leave, 0);
    fault_from_deep();
}

SCENARIO(recovers_with_the_mask)
{
    signal(SIGSEGV, recover);
    if (!sigsetjmp(recovery, 1))
        fault_from_deep();
    leave_from_deep();
}

SCENARIO(recovers_and_goes_on)
{
    signal(SIGSEGV, recover);
    if (!sigsetjmp(recovery, 0))
        fault_from_deep();
    CHECK(getpid() > 0);
    leave_from_deep();
}

int main(int argc, char **argv)
{
    return scenario_main(argv[argc - 1]);
}
