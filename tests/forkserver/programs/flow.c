/* Control flow of every kind. Each scenario takes the same edges whenever it runs. */
#include "scenario.h"

#include <setjmp.h>
#include <spawn.h>
#include <ucontext.h>

static volatile unsigned sink;

static NOINLINE unsigned work(unsigned rounds)
{
    unsigned value = sink & 0;
    for (unsigned i = 0; i < rounds; i++)
        switch ((value + i) % 7) {
        case 0:
            value += 3;
            break;
        case 1:
            value ^= i << 2;
            break;
        case 2:
            value *= 5;
            break;
        case 3:
            sink = i;
            break;
        case 4:
            value = ~value;
            break;
        default:
            value >>= 1;
        }
    return value;
}

SCENARIO(switches)
{
    printf("%u\n", work(300));
}

static NOINLINE unsigned fibonacci(unsigned n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

static int descending(const void *a, const void *b)
{
    return *(const char *)a < *(const char *)b ? 1 : -1;
}

SCENARIO(calls)
{
    unsigned (*volatile table[])(unsigned) = {fibonacci, work};
    size_t (*volatile in_libc)(const char *) = strlen;
    char text[] = "callback";
    qsort(text, in_libc(text), 1, descending);
    for (unsigned i = 0; i < 8; i++)
        sink += table[i % 3 == 0](i);
    printf("%s %u\n", text, sink);
}

/* Data in .text, a jump into the middle of an instruction, the counting branches, a branch whose
 * two ways meet, a call that is never returned from, and a return that pops its argument. */
unsigned odd_code(void);
extern const uint8_t odd_data[];
__asm__(".text; .globl odd_code, odd_data;"
        "odd_code: xor %eax, %eax; jmp 1f; odd_data: .byte 0x0f, 0xff, 0xe8, 0x74;"
        "1: jz 2f + 1; 2: .byte 0xb8; inc %eax; inc %eax;"
        "mov $5, %ecx; 3: add %ecx, %eax; loop 3b; jrcxz 4f; ud2;"
        "4: mov $4, %ecx; 5: cmp $2, %ecx; loopne 5b; jecxz 6f; jz 6f;"
        "6: call 7f; 7: pop %rdx; lea 7b(%rip), %rsi; sub %rsi, %rdx; add %edx, %eax;"
        "push %rax; call 8f; lea 9f(%rip), %rdx; push %rdx; ret;"
        "8: add 8(%rsp), %eax; ret $8;"
        "9: lea 10f(%rip), %rdx; mov %rdx, -8(%rsp); notrack jmp *-8(%rsp); 10: rep ret; odd_end:");

SCENARIO(assembly)
{
    printf("%u %x %x\n", odd_code(), odd_data[2], *(const volatile uint8_t *)odd_code);
}

static sigjmp_buf escape;

static NOINLINE void descend(unsigned depth)
{
    if (depth == 0)
        siglongjmp(escape, 1);
    descend(depth - 1);
    sink++;
}

SCENARIO(long_jumps)
{
    for (volatile unsigned i = 0; i < 4; i++)
        if (sigsetjmp(escape, i & 1) == 0)
            descend(i);
    CHECK(sink == 0);
}

static void note_signal(int number, siginfo_t *info, void *context)
{
    CHECK(info->si_signo == number && context);
    sink = work(10) + number;
}

SCENARIO(signals)
{
    sigset_t all, before;
    handle(SIGUSR1, note_signal, 0);
    raise(SIGUSR1);
    printf("%u\n", sink);
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    sink = 0;
    kill(getpid(), SIGUSR1);
    CHECK(sink == 0);
    sigsuspend(&before);
    printf("%u\n", sink);
}

extern const char illegal_instruction[];

static void skip_instruction(int number, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    CHECK(number == SIGILL && info->si_addr == illegal_instruction);
    CHECK(registers[REG_RIP] == (greg_t)illegal_instruction && registers[REG_RAX] == 5);
    registers[REG_RIP] += 2;
    registers[REG_RAX] = 6;
}

SCENARIO(handled_sigill)
{
    long value = 5;
    handle(SIGILL, skip_instruction, 0);
    __asm__ volatile(".globl illegal_instruction; illegal_instruction: ud2" : "+a"(value));
    CHECK(value == 6);
}

static void unprotect(int number, siginfo_t *info, void *context)
{
    CHECK(number == SIGSEGV && context);
    mprotect(info->si_addr, PAGE, PROT_READ);
}

/* The indirect call itself faults, and runs again after the handler. */
SCENARIO(restarted_call)
{
    unsigned (**table)(unsigned) = (void *)map_anonymous(NULL, PAGE, MAP_PRIVATE);
    *table = work;
    mprotect(table, PAGE, PROT_NONE);
    handle(SIGSEGV, unprotect, 0);
    printf("%u\n", (*table)(5));
}

static char other_stack[1 << 16];

static void leave_other_stack(int number, siginfo_t *info, void *context)
{
    stack_t now;
    CHECK(number && info && (uintptr_t)context - (uintptr_t)other_stack < sizeof other_stack);
    CHECK(sigaltstack(NULL, &now) == 0 && now.ss_flags == SS_ONSTACK);
    siglongjmp(escape, 1);
}

SCENARIO(signal_stack)
{
    sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL);
    handle(SIGSEGV, leave_other_stack, SA_ONSTACK);
    for (volatile int i = 0; i < 2; i++)
        if (sigsetjmp(escape, 1) == 0)
            __asm__ volatile("mov $64, %esp; push %rax");
}

static void *thread_main(void *rounds)
{
    static __thread unsigned own = 1;
    own += work((uintptr_t)rounds);
    return (void *)(uintptr_t)own;
}

SCENARIO(threads)
{
    for (uintptr_t rounds = 20; rounds < 23; rounds++) {
        pthread_t thread;
        void *result;
        CHECK(pthread_create(&thread, NULL, thread_main, (void *)rounds) == 0);
        pthread_join(thread, &result);
        printf("%u\n", (unsigned)(uintptr_t)result);
    }
}

SCENARIO(children)
{
    pid_t parent = getpid(), child = fork();
    if (child == 0)
        _exit(getpid() != parent && getppid() == parent ? (int)fibonacci(7) : 0);
    printf("%d\n", wait_status(child));
    if ((child = fork()) == 0)
        raise(SIGTERM);
    CHECK(WTERMSIG(wait_status(child)) == SIGTERM);
    if ((child = vfork()) == 0)
        _exit(4);
    printf("%d\n", wait_status(child));
}

SCENARIO(other_programs)
{
    pid_t child;
    char *argv[] = {(char *)"sh", (char *)"-c", (char *)"echo spawned; exit 3", NULL};
    CHECK(posix_spawn(&child, "/bin/sh", NULL, NULL, argv, environ) == 0);
    CHECK(WEXITSTATUS(wait_status(child)) == 3);
}

/* mov $value, %eax; test %eax, %eax; jz .+2; ret */
static void generate(char *code, uint8_t value)
{
    const uint8_t bytes[] = {0xb8, value, 0, 0, 0, 0x85, 0xc0, 0x74, 0, 0xc3};
    memcpy(code, bytes, sizeof bytes);
}

SCENARIO(generated_code)
{
    char *code = map_anonymous(NULL, PAGE, MAP_PRIVATE);
    for (uint8_t i = 0; i < 3; i++) {
        mprotect(code, PAGE, PROT_READ | PROT_WRITE);
        generate(code, i);
        mprotect(code, PAGE, PROT_READ | PROT_EXEC);
        CHECK(((unsigned (*)(void))code)() == i);
    }
}

SCENARIO(rewritten_code)
{
    char *code = map_anonymous(NULL, PAGE, MAP_PRIVATE);
    mprotect(code, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
    for (uint8_t i = 10; i < 13; i++) {
        generate(code, i);
        CHECK(((unsigned (*)(void))code)() == i);
    }
}

SCENARIO(closed_descriptors)
{
    for (int fd = 0; fd < 32; fd++)
        close(fd);
    syscall(SYS_close_range, 0, ~0U, 0);
    sink = fibonacci(6) + work(30);
}

SCENARIO(exit_status)
{
    exit((int)fibonacci(8));
}

/* The edge to it counts, though nothing there runs. */
void faults_at_once(void);
__asm__(".text; .globl faults_at_once; faults_at_once: ud2");

SCENARIO(crash_at_destination)
{
    void (*volatile function)(void) = faults_at_once;
    function();
}

SCENARIO(crash_at_nowhere)
{
    void (*volatile function)(void) = (void (*)(void))PAGE;
    function();
}

SCENARIO(crash_in_data)
{
    static uint8_t not_code[] = {0xc3};
    void (*volatile function)(void) = (void (*)(void))not_code;
    function();
}

SCENARIO(crash_by_division)
{
    volatile unsigned zero = 0;
    sink = work(9) / zero;
}

SCENARIO(crash_by_abort)
{
    abort();
}

SCENARIO(crash_by_breakpoint)
{
    __asm__ volatile("int3");
}

SCENARIO(crash_while_blocked)
{
    sigset_t all;
    handle(SIGSEGV, note_signal, 0);
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    crash();
}

SCENARIO(crash_after_handler)
{
    handle(SIGSEGV, note_signal, SA_RESETHAND);
    crash();
}

/* The parent passes the signal on, as it must for the plain run's status to show it. A fuzzed run
 * ends with the child's crash, so the child waits until the parent has taken its last branch. */
SCENARIO(crash_in_child)
{
    int gate[2];
    CHECK(pipe(gate) == 0);
    pid_t child = fork();
    if (child == 0) {
        close(gate[1]);
        CHECK(read(gate[0], &(char){0}, 1) == 0);
        crash();
    }
    close(gate[1]);
    int status = 0;
    waitpid(child, &status, 0);
    raise(WTERMSIG(status));
}

static void *crash_thread(void *argument)
{
    crash();
    return argument;
}

SCENARIO(crash_in_thread)
{
    pthread_t thread;
    pthread_create(&thread, NULL, crash_thread, NULL);
    pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    return scenario_main(argc > 1 ? argv[1] : NULL);
}
