/* faults.c: crashes in the way that its input names: "NAME NUMBER". The number varies the crash
 * without making it another bug. Any other input is harmless.
 *
 *     faults [INPUT [ONLY_THIS_NAME]] */
#include <assert.h>
#include <malloc.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define HIDE(value) __asm__ volatile("" : "+r"(value) : : "memory")
#define CASE(name)  __attribute__((noinline)) static void name(size_t n)

/* NOLINTBEGIN(clang-analyzer-*,misc-unused-parameters): these are the bugs */
#pragma GCC diagnostic ignored "-Wunused-parameter"

static char *hidden(void *pointer)
{
    HIDE(pointer);
    return pointer;
}

CASE(null_read)
{
    putchar(*hidden((void *)n));
}

CASE(null_write)
{
    *hidden((void *)n) = 1;
}

CASE(wild_read)
{
    putchar(*hidden((void *)(0x4141414141414141 + n)));
}

CASE(wild_call)
{
    ((void (*)(void))hidden((void *)n))();
    HIDE(n);
}

CASE(in_libc)
{
    n = strlen(hidden((void *)n));
    HIDE(n);
}

CASE(divide)
{
    size_t zero = 0;
    HIDE(zero);
    putchar((int)(n / zero));
}

CASE(trap)
{
    __builtin_trap();
}

CASE(assert_one)
{
    assert(n > 100000);
}

CASE(assert_two)
{
    assert(n > 200000);
}

CASE(nested)
{
    if (n)
        nested(n - 1);
    else
        *hidden(NULL) = 2;
    HIDE(n);
}

CASE(ping);

CASE(pong)
{
    char text[40];
    snprintf(text, sizeof text, "%zu", n);
    if (hidden(text))
        ping(n);
    HIDE(n);
}

CASE(pang)
{
    if (hidden(&n))
        ping(n);
    HIDE(n);
}

CASE(ping)
{
    if (n % 2)
        pong(n);
    else
        pang(n);
    HIDE(n);
}

CASE(recurse)
{
    hidden(__builtin_alloca(n * 16));
    ping(n);
    HIDE(n);
}

CASE(recurse_alone)
{
    if (hidden(&n))
        recurse_alone(n);
    HIDE(n);
}

/* The return address becomes an unmapped address or one that is not canonical. */
CASE(smash)
{
    uint64_t words[2], *at = (uint64_t *)hidden(words);
    for (size_t i = 0; i < 12 + n % 7; i++)
        at[i] = n % 2 ? 0x4141414141414100 + n : 0x1000 + n;
    fflush((FILE *)hidden(stdout));
    hidden(words);
}

CASE(smash_by_copy)
{
    char buffer[16];
    memset(hidden(buffer), 'a' + (int)(n % 20), n % 2 ? 100 + n : 10000000);
    hidden(buffer);
}

static void give_up(int signal)
{
    abort();
}

CASE(handled)
{
    signal(SIGSEGV, give_up);
    *hidden((void *)n) = 3;
}

static void *crash_in_thread(void *address)
{
    *hidden(address) = 4;
    return NULL;
}

CASE(threaded)
{
    pthread_t thread;
    pthread_create(&thread, NULL, crash_in_thread, (void *)n);
    pthread_join(thread, NULL);
}

static void leave(int signal)
{
    _exit(0);
}

static sigjmp_buf recovery;

static void jump_back(int signal)
{
    siglongjmp(recovery, 1);
}

CASE(recovers)
{
    signal(SIGILL, jump_back);
    if (!sigsetjmp(recovery, 1))
        __builtin_trap();
}

CASE(shouts)
{
    fputs("\033[2J<b>\xff\n", stderr);
    abort();
}

CASE(exits)
{
    exit((int)n);
}

CASE(overflows_int)
{
    putchar((int)n + 0x7fffffff);
}

CASE(write_past)
{
    char *block = hidden(malloc(n));
    block[n] = 0;
    free(hidden(block));
}

CASE(write_past_leaked)
{
    hidden(calloc(n, 1))[n] = 'x';
}

CASE(write_before)
{
    char *block = hidden(malloc(n));
    block[-1] = 'x';
    free(hidden(block));
}

CASE(read_past)
{
    putchar(hidden(calloc(n, 1))[n]);
}

CASE(bad_index)
{
    char *table = hidden(calloc(10, 1));
    free(hidden(malloc(10)));
    putchar(table[n]);
}

CASE(copy_past)
{
    char *block = hidden(malloc(24));
    memset(block, 'x', 25 + n);
    free(hidden(block));
    free(hidden(malloc(5000)));
}

CASE(read_freed)
{
    char *block = hidden(malloc(n + 1)), *stale = hidden(block);
    free(block);
    putchar(stale[n]);
}

CASE(write_moved)
{
    char *block = hidden(malloc(n + 1)), *stale = hidden(block);
    hidden(realloc(block, n + 2));
    stale[0] = 1;
}

CASE(free_twice)
{
    char *block = hidden(malloc(n)), *stale = hidden(block);
    free(block);
    free(stale);
    HIDE(n);
}

CASE(free_inside)
{
    free(hidden(calloc(n + 32, 1)) + 16);
    HIDE(n);
}

CASE(free_static)
{
    static char text[64];
    free(hidden(text + 16));
    HIDE(n);
}

CASE(heap_handled)
{
    signal(SIGSEGV, leave);
    putchar(hidden(malloc(16 * n + 16))[16 * n + 16]);
}

/* These two rely on what malloc() promises about alignment. */
CASE(needs_alignment)
{
    char *block = hidden(calloc(16 + n + 1, 1));
    size_t skipped = -(uintptr_t)block % 16;
    putchar(hidden(block + skipped)[16 + n]);
    free(block);
}

CASE(loads_last_word)
{
    uint64_t word = *(volatile uint64_t *)(hidden(calloc(n + 1, 1)) + n / 8 * 8);
    HIDE(word);
}

/* Every way to use the heap correctly, and more blocks than the checking allocator guards. */
CASE(correct)
{
    void *aligned, **chain = NULL;
    assert(posix_memalign(&aligned, 64, n) == 0 && (uintptr_t)hidden(aligned) % 64 == 0);
    char *blocks[] = {aligned,      aligned_alloc(1 << 16, 1 << 16),
                      malloc(0),    valloc(n),
                      strdup("ab"), realloc(NULL, n),
                      calloc(n, 7)};
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++) {
        size_t size = malloc_usable_size(blocks[i]);
        memset(hidden(blocks[i]), 'x', size);
        char *grown = hidden(realloc(hidden(blocks[i]), size + 1));
        grown[size] = '\0';
        assert(strlen(hidden(grown)) == size);
        free(grown);
    }
    assert(!hidden(calloc((size_t)hidden((void *)SIZE_MAX), 2)));
    for (size_t i = 0; i < n; i++) {
        void **link = malloc(sizeof *link);
        *link = chain;
        chain = (void **)hidden(link);
    }
    for (void **next; chain; chain = next) {
        next = *chain;
        free(chain);
    }
}
/* NOLINTEND(clang-analyzer-*,misc-unused-parameters) */

/* clang-format off */
#define ROW(name) {#name, name}
static const struct {
    const char *name;
    void (*run)(size_t n);
} cases[] = {
    ROW(null_read), ROW(null_write), ROW(wild_read), ROW(wild_call), ROW(in_libc), ROW(divide),
    ROW(trap), ROW(assert_one), ROW(assert_two), ROW(nested), ROW(recurse), ROW(recurse_alone),
    ROW(smash), ROW(smash_by_copy), ROW(handled), ROW(threaded), ROW(recovers),
    ROW(shouts), ROW(exits), ROW(overflows_int), ROW(write_past), ROW(write_past_leaked),
    ROW(write_before), ROW(read_past), ROW(copy_past), ROW(read_freed), ROW(write_moved),
    ROW(free_twice), ROW(free_inside), ROW(free_static), ROW(heap_handled), ROW(correct),
    ROW(needs_alignment), ROW(loads_last_word), ROW(bad_index),
};
/* clang-format on */

int main(int argc, char **argv)
{
    FILE *file = argc > 1 ? fopen(argv[1], "r") : stdin;
    char name[32];
    size_t n = 0;
    if (!file || fscanf(file, "%31s %zu", name, &n) < 1 || (argc > 2 && strcmp(name, argv[2]) != 0))
        return 1;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (strcmp(name, cases[i].name) == 0)
            cases[i].run(n);
    return 0;
}
