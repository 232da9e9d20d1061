// Does what the input names. The cases that start with "sound" have no error; each of the rest has
// one. The file is opened late, so main's frame and one block are there at the snapshot.
#include <alloca.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>
#include <wchar.h>

#define APART __attribute__((noinline))

static volatile long sink;
static char name[32], text[400], *early;
static char **arguments;
char global_table[20];

// The compiler knows nothing of the result.
template <typename T> static APART T hide(T value)
{
    __asm__ volatile("" : "+r"(value) : : "memory");
    return value;
}

static char *block(size_t size)
{
    return hide((char *)memset(hide(malloc(size)), 'x', hide(size)));
}

static bool is(const char *word)
{
    return strcmp(name, word) == 0;
}

static APART void walk(volatile char *bytes, int count, bool writes)
{
    for (int i = 0; i < count; i++)
        writes ? bytes[i] = 1 : sink = bytes[i];
}

// Leaves before a spoiled frame is used.
static APART void leave_frame(void)
{
    char bytes[24] = {};
    long words[3] = {};
    if (is("stack-write") || is("stack-read"))
        walk(hide(bytes), hide(200), is("stack-write"));
    for (int i = 0; is("stack-words") && i < hide(25); i++)
        sink = hide(words)[i];
    if (is("stack-strcpy"))
        sink = (long)strcpy(hide(bytes), hide(text));
    if (is("stack-kernel"))
        sink = read(open("/dev/zero", O_RDONLY), hide(bytes), hide(200));
    if (!strncmp(name, "stack", 5) && hide(true))
        _exit(0);
}

// Covers whatever earlier frames have left.
static APART void use_stack(void)
{
    char bytes[20000];
    walk(hide(bytes), sizeof bytes, true);
}

static jmp_buf landing;

static APART void descend(int depth, void (*bottom)(void))
{
    char bytes[40];
    walk(hide(bytes), sizeof bytes, true);
    depth ? descend(depth - 1, bottom) : bottom();
    sink = depth + *hide(bytes);
}

static APART long sum(int count, ...)
{
    va_list list;
    va_start(list, count);
    long total = 0;
    while (count--)
        total += va_arg(list, long);
    va_end(list);
    return total;
}

static void leave_frames_rightly(void)
{
    static ucontext_t outer, inner;
    if (!setjmp(landing))
        descend(20, [] { longjmp(landing, 1); });
    use_stack();
    try {
        descend(20, [] { throw 1; });
    } catch (int) {
        use_stack();
    }
    signal(SIGUSR1, [](int) { descend(3, [] { siglongjmp(landing, 1); }); });
    if (!sigsetjmp(landing, 1))
        descend(20, [] { raise(SIGUSR1); });
    use_stack();
    if (!vfork()) // NOLINT
        descend(20, [] { _exit(0); });
    use_stack();
    getcontext(&inner);
    inner.uc_stack = {block(1 << 16), 0, 1 << 16};
    makecontext(
        &inner, [] { descend(5, [] { swapcontext(&inner, &outer); }); }, 0);
    swapcontext(&outer, &inner);
    use_stack();
    for (long a = hide(1L), b = hide(2L), i = 1; i < 300; i += 37) {
        walk(hide((char *)alloca(i)), (int)i, true);
        sink = sum(9, a, b, i, a, b, i, a, b, i);
    }
}

static void use_strings_rightly(void)
{
    for (size_t size = 1; size < 150; size++) {
        char *one = block(size), *other = block(size);
        one[size - 1] = 0;
        sink = (long)strlen(one) + strcmp(strcpy(other, one), one) + strcasecmp(one, other) +
               memcmp(one, other, size) + (long)strchr(one, 'y') + (long)strrchr(one, 'x') +
               (long)strspn(one, hide("xz")) + (long)strcspn(one, hide("yz")) +
               (long)strstr(one, hide("xy")) + (long)memchr(one, 0, hide(1000)) +
               snprintf(other, size, "%s", one) + (long)strnlen(block(size), size) +
               strncmp(block(size), text, size) + (long)strncpy(other, hide("x"), size);
        free(one);
    }
}

static void *use_heap_rightly(void *)
{
    char *kept[64] = {};
    for (size_t i = 0; i < 3000; i++) {
        size_t size = i * 7919 % (i % 50 ? 300 : 70000);
        char **place = &kept[i % 64];
        if (i % 3)
            free(*place);
        *place = (char *)(i % 3 == 0   ? realloc(*place, size)
                          : i % 3 == 1 ? calloc(size, 1)
                                       : aligned_alloc(64, size));
        if (i % 3 == 1 && memchr(*place, 1, size))
            abort();
        walk(*place, (int)size, true);
    }
    return nullptr;
}

static void *overflow(void *)
{
    block(24)[24] = 1;
    return nullptr;
}

static void in_threads(void *(*work)(void *))
{
    pthread_t threads[2];
    for (pthread_t &thread : threads)
        pthread_create(&thread, nullptr, work, nullptr);
    for (pthread_t thread : threads)
        pthread_join(thread, nullptr);
}

static void misuse_heap(void)
{
    volatile char *bytes = block(24);
    char *plain = (char *)bytes;
    struct iovec parts[] = {{text, 8}, {plain, 25}};
    if (is("write"))
        bytes[24] = 1;
    if (is("read-before"))
        sink = bytes[-1];
    if (is("far"))
        sink = block(300)[3000];
    if (is("early"))
        hide(early)[10] = 1;
    if (is("fields"))
        sink = bytes[0] + bytes[8] + bytes[24] + bytes[16];
    if (is("new"))
        sink = hide(new int[3]())[3];
    if (is("freed") || is("double-free"))
        free(hide(plain));
    if (is("freed"))
        sink = bytes[3];
    if (is("double-free") || is("inner-free"))
        free(hide(plain + is("inner-free")));
    if (is("moved") && hide(realloc(hide(plain), 25)))
        bytes[0] = 1;
    if (is("memcpy"))
        memcpy(plain, text, hide(25));
    if (is("large"))
        memset(block(100000), 0, hide(100001));
    if (is("strlen"))
        sink = (long)strlen(plain);
    if (is("printf"))
        sink = snprintf(text, sizeof text, "<%s>", plain);
    if (is("wide"))
        sink = (long)wcscpy((wchar_t *)plain, hide(L"123456"));
    if (is("writev"))
        sink = writev(open("/dev/null", O_WRONLY), parts, 2);
    if (is("thread"))
        in_threads(overflow);
    if (is("crash"))
        *hide((volatile char *)overflow(nullptr)) = 1;
    if (is("child"))
        fork() ? (void)wait(nullptr) : _exit(!!overflow(nullptr));
    if (is("exec"))
        execl(arguments[0], arguments[0], nullptr);
}

int main(int count, char **words)
{
    if (count < 2)
        return !!overflow(nullptr);
    char own[16] = {};
    arguments = words;
    early = block(10);
    memset(text, 'x', sizeof text - 1);
    sink = read(open(words[1], O_RDONLY), name, sizeof name - 1);
    misuse_heap();
    leave_frame();
    if (is("main-frame"))
        walk(hide(own), hide(200), false);
    if (is("global"))
        memcpy(hide(global_table + 1), text, hide(sizeof global_table));
    if (is("sound-frames"))
        leave_frames_rightly();
    if (is("sound-strings"))
        use_strings_rightly();
    if (is("sound-heap"))
        in_threads(use_heap_rightly);
    return 0;
}
