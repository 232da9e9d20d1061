/* What few programs do, where counts may vary or would take too long to single-step. */
#include "scenario.h"

#include <dirent.h>
#include <execinfo.h>
#include <immintrin.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <time.h>
#include <ucontext.h>

static volatile unsigned ticks;

static NOINLINE uint64_t mix(uint64_t value)
{
    return value & 1 ? value * 3 + 1 : value / 2 + 0x9e3779b9;
}

static uint64_t churn(uint64_t value)
{
    uint64_t (*volatile step)(uint64_t) = mix;
    for (int i = 0; i < 1000; i++)
        value = step(value);
    return value;
}

extern const char __executable_start[], etext[];

/* Ever later, so that the program gets to run however long a delivery takes. */
static void set_alarm(void)
{
    static useconds_t delay = 100;
    delay += delay < 500000 ? delay / 8 : 0;
    ualarm(delay, 0);
}

static void tick(int number, siginfo_t *info, void *context)
{
    const char *at = (const char *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    CHECK(number == info->si_signo);
    ticks += at >= __executable_start && at < etext;
    set_alarm();
}

/* Signals land anywhere, see the program's own addresses, and disturb nothing. */
SCENARIO(timer_signals)
{
    uint64_t expected = churn(1);
    handle(SIGALRM, tick, 0);
    set_alarm();
    while (ticks < 30)
        CHECK(churn(1) == expected);
}

SCENARIO(signal_ends_tight_loop)
{
    handle(SIGALRM, tick, 0);
    set_alarm();
    while (!ticks)
        continue;
}

SCENARIO(interrupted_call)
{
    int ends[2];
    char byte;
    CHECK(pipe(ends) == 0);
    handle(SIGALRM, tick, 0);
    set_alarm();
    CHECK(read(ends[0], &byte, 1) == -1 && errno == EINTR);
}

static int wake_up[2];

static void write_byte(int number)
{
    CHECK(write(wake_up[1], &number, 1) == 1);
}

SCENARIO(restarted_system_call)
{
    char byte;
    CHECK(pipe(wake_up) == 0);
    signal(SIGALRM, write_byte);
    ualarm(2000, 0);
    CHECK(read(wake_up[0], &byte, 1) == 1 && byte == SIGALRM);
}

static void *churn_thread(void *value)
{
    for (int i = 0; i < 50; i++)
        value = (void *)churn((uintptr_t)value);
    return value;
}

SCENARIO(parallel_threads)
{
    pthread_t threads[8];
    for (uintptr_t i = 0; i < LENGTH(threads); i++)
        CHECK(pthread_create(&threads[i], NULL, churn_thread, (void *)i) == 0);
    for (size_t i = 0; i < LENGTH(threads); i++) {
        void *result;
        pthread_join(threads[i], &result);
        printf("%p\n", result);
    }
}

static void *return_at_once(void *argument)
{
    return argument;
}

SCENARIO(many_threads)
{
    for (int i = 0; i < 300; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, return_at_once, NULL) == 0);
        pthread_join(thread, NULL);
    }
}

static void *wait_for_cancel(void *argument)
{
    sleep(20);
    return argument;
}

SCENARIO(cancelled_thread)
{
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, wait_for_cancel, NULL);
    usleep(2000);
    pthread_cancel(thread);
    CHECK(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
}

static void *finish(void *first)
{
    pthread_join((pthread_t)first, NULL);
    exit(7);
}

SCENARIO(first_thread_ends_first)
{
    pthread_t thread;
    pthread_create(&thread, NULL, finish, (void *)pthread_self());
    pthread_exit(NULL);
}

static ucontext_t caller, coroutine;

static void count_up(void)
{
    for (;; ticks++)
        swapcontext(&coroutine, &caller);
}

SCENARIO(coroutines)
{
    static char stack[8 * PAGE];
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&coroutine, count_up, 0);
    while (ticks < 5)
        swapcontext(&caller, &coroutine);
}

static void print_depth(int number)
{
    void *frames[32];
    printf("%d %d\n", number, backtrace(frames, LENGTH(frames)));
}

SCENARIO(unwinding_from_handler)
{
    signal(SIGUSR2, print_depth);
    raise(SIGUSR2);
}

SCENARIO(own_sigsys)
{
    signal(SIGSYS, print_depth);
    raise(SIGSYS);
}

static void print_value(int number, siginfo_t *info, void *context)
{
    printf("%d:%d ", number, info->si_value.sival_int);
    CHECK(context && info->si_pid == getpid() && _MM_GET_ROUNDING_MODE() == _MM_ROUND_NEAREST);
}

static sigset_t block_all(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    return all;
}

SCENARIO(queued_signals)
{
    sigset_t all = block_all();
    _MM_SET_ROUNDING_MODE(_MM_ROUND_UP);
    handle(SIGRTMIN, print_value, 0);
    for (int i = 0; i < 4; i++)
        sigqueue(getpid(), SIGRTMIN, (union sigval){i});
    sigprocmask(SIG_UNBLOCK, &all, NULL);
    CHECK(_MM_GET_ROUNDING_MODE() == _MM_ROUND_UP);
}

SCENARIO(awaited_signals)
{
    sigset_t all = block_all(), none;
    struct signalfd_siginfo info;
    int number;
    sigemptyset(&none);
    raise(SIGTERM);
    CHECK(sigwait(&all, &number) == 0 && number == SIGTERM);
    raise(SIGINT);
    CHECK(read(signalfd(-1, &all, 0), &info, sizeof info) > 0 && info.ssi_signo == SIGINT);
    handle(SIGUSR1, print_value, 0);
    sigqueue(getpid(), SIGUSR1, (union sigval){5});
    CHECK(ppoll(NULL, 0, NULL, &none) == -1 && errno == EINTR);
    CHECK(sigprocmask(SIG_BLOCK, NULL, &none) == 0 && sigismember(&none, SIGUSR1));
}

static void count_signal(int number)
{
    ticks += number > 0;
}

static void *signal_first_thread(void *first)
{
    for (unsigned i = 0; i < 20; i++)
        for (pthread_kill((pthread_t)first, SIGUSR1); ticks == i;)
            sched_yield();
    return NULL;
}

SCENARIO(signals_between_threads)
{
    pthread_t thread;
    uint64_t expected = churn(2);
    signal(SIGUSR1, count_signal);
    pthread_create(&thread, NULL, signal_first_thread, (void *)pthread_self());
    while (ticks < 20)
        CHECK(churn(2) == expected && sched_yield() == 0);
}

SCENARIO(signals_from_child)
{
    signal(SIGCHLD, count_signal);
    signal(SIGUSR1, count_signal);
    pid_t child = fork();
    if (child == 0)
        _exit(kill(getppid(), SIGUSR1));
    CHECK(wait_status(child) == 0 && ticks == 2);
}

SCENARIO(shell_commands)
{
    CHECK(WEXITSTATUS(system("exit 6")) == 6);
    FILE *output = popen("echo a", "r");
    CHECK(fgetc(output) == 'a' && pclose(output) == 0);
}

SCENARIO(own_thread_by_id)
{
    char name[16];
    clockid_t clock;
    struct timespec used;
    pthread_attr_t attributes;
    pthread_mutexattr_t kind;
    pthread_mutex_t mutex;
    CHECK(pthread_getname_np(pthread_self(), name, sizeof name) == 0);
    CHECK(pthread_getattr_np(pthread_self(), &attributes) == 0);
    CHECK(pthread_getcpuclockid(pthread_self(), &clock) == 0 && clock_gettime(clock, &used) == 0);
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&mutex, &kind);
    CHECK(pthread_mutex_lock(&mutex) == 0 && pthread_mutex_unlock(&mutex) == 0);
}

SCENARIO(many_descriptors)
{
    char byte;
    int fd = 0;
    while (fd < 400)
        CHECK((fd = open("/dev/zero", O_RDONLY)) >= 0);
    for (int other = 250; other < 300; other++)
        CHECK(dup2(fd, other) == other && read(other, &byte, 1) == 1);
}

unsigned patched(void);
__asm__(".text; .globl patched; patched: mov $1, %eax; ret");

SCENARIO(patched_own_code)
{
    char *page = (char *)((uintptr_t)patched & -PAGE);
    CHECK(patched() == 1 && mprotect(page, 2 * PAGE, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
    ((volatile char *)patched)[1] = 2;
    CHECK(patched() == 2 && mprotect(page, 2 * PAGE, PROT_READ | PROT_EXEC) == 0);
    CHECK(patched() == 2);
}

SCENARIO(code_mapped_twice)
{
    int fd = memfd_create("code", 0);
    CHECK(ftruncate(fd, PAGE) == 0);
    char *written = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    unsigned (*run)(void) = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);
    memcpy(written, patched, 6);
    for (char value = 1; value < 4; written[1] = ++value)
        CHECK(run() == (unsigned)value);
}

/* The code's first instruction rewrites its second. */
SCENARIO(code_that_rewrites_itself)
{
    const uint8_t bytes[] = {0xfe, 0x05, 1, 0, 0, 0, 0xb8, 0, 0, 0, 0, 0xc3};
    char *code = map_anonymous(NULL, PAGE, MAP_PRIVATE);
    mprotect(memcpy(code, bytes, sizeof bytes), PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
    for (unsigned i = 1; i < 4; i++)
        CHECK(((unsigned (*)(void))code)() == i);
}

/* Probes of the CPU, as the JVM's, branch while alignment checks are on. */
SCENARIO(alignment_checks)
{
    /* pushf; orl $1 << 18, (%rsp); popf; jz .+2; jnz .+2; andl $~(1 << 18) likewise; ret */
    const uint8_t bytes[] = {0x9c, 0x80, 0x4c, 0x24, 2,    4, 0x9d, 0x74, 0,   0x75,
                             0,    0x9c, 0x80, 0x64, 0x24, 2, 0xfb, 0x9d, 0xc3};
    char *code = map_anonymous(NULL, PAGE, MAP_PRIVATE);
    mprotect(memcpy(code, bytes, sizeof bytes), PAGE, PROT_READ | PROT_EXEC);
    ((void (*)(void))code)();
}

SCENARIO(crash_in_unmapped_code)
{
    char *code = memcpy(map_anonymous(NULL, PAGE, MAP_PRIVATE), patched, 6);
    mprotect(code, PAGE, PROT_READ | PROT_EXEC);
    CHECK(((unsigned (*)(void))code)() == 1 && munmap(code, PAGE) == 0);
    ticks = ((unsigned (*)(void))code)();
}

SCENARIO(crash_by_return_address)
{
    __asm__ volatile("push %0; ret" : : "r"(0x4141414141414141));
}

SCENARIO(clocks)
{
    struct timespec before, after;
    clock_gettime(CLOCK_MONOTONIC, &before);
    usleep(1000);
    clock_gettime(CLOCK_MONOTONIC, &after);
    CHECK(memcmp(&before, &after, sizeof after) != 0 && time(NULL) > 0 && sched_getcpu() >= 0);
}

static __attribute__((target("avx512f"))) void add_vectors(void)
{
    static const int steps[16] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};
    __m512i sum = _mm512_setzero_si512();
    for (int i = 0; i < 20; i++) {
        __mmask16 mask = _mm512_cmplt_epi32_mask(sum, _mm512_set1_epi32(40 + (int)ticks));
        long number = SYS_getppid;
        __asm__ volatile("vmovdqa64 %0, %%zmm31; syscall; vpaddd %3, %%zmm31, %0 %{%2%}"
                         : "+v"(sum), "+a"(number)
                         : "Yk"(mask), "m"(steps)
                         : "rcx", "r11", "xmm31");
    }
    printf("%d\n", _mm512_reduce_add_epi32(sum));
}

SCENARIO(avx512)
{
    if (__builtin_cpu_supports("avx512f"))
        add_vectors();
}

SCENARIO(closes_listed_descriptors)
{
    DIR *list = opendir("/proc/self/fd");
    CHECK(list);
    for (const struct dirent *entry; (entry = readdir(list));)
        if (atoi(entry->d_name) > 2 && atoi(entry->d_name) != dirfd(list))
            close(atoi(entry->d_name));
    printf("%lu\n", churn(3));
}

SCENARIO(bad_pointers)
{
    void *volatile bad = (void *)PAGE;
    CHECK(open(bad, O_RDONLY) == -1 && errno == EFAULT);
    CHECK(stat("/", bad) == -1 && errno == EFAULT);
    CHECK(syscall(SYS_rt_sigaction, SIGUSR1, bad, NULL, 8) == -1 && errno == EFAULT);
    CHECK(syscall(SYS_rt_sigprocmask, SIG_BLOCK, bad, NULL, 8) == -1 && errno == EFAULT);
    CHECK(syscall(9999) == -1 && errno == ENOSYS);
}

SCENARIO(replaced_by_exec)
{
    execl("/bin/sh", "sh", "-c", "echo replaced; exit 5", NULL);
}

static NOINLINE unsigned recurse(unsigned depth)
{
    volatile char frame[1024];
    frame[0] = 1;
    return depth == ticks ? 0 : recurse(depth + 1) + frame[0];
}

SCENARIO(crash_by_recursion)
{
    ticks = recurse(1);
}

SCENARIO(crash_after_unmap)
{
    volatile char *memory = map_anonymous(NULL, 64 * PAGE, MAP_PRIVATE);
    memory[0] = 1;
    munmap((void *)memory, 64 * PAGE);
    ticks = (unsigned char)memory[0];
}

SCENARIO(crash_by_broken_pipe)
{
    CHECK(pipe(wake_up) == 0);
    close(wake_up[0]);
    write_byte(0);
}

SCENARIO(crash_by_kill)
{
    kill(getpid(), SIGKILL);
}

int main(int argc, char **argv)
{
    return scenario_main(argv[argc - 1]);
}
