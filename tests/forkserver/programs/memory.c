/* The ways in which a process can change its memory, as scenarios like those of state.c. */
#include "scenario.h"

#define MARK       0x5a
#define SIZE       (16 * PAGE)
#define CACHE_SIZE (64 * SIZE) /* of which only the second SIZE is filled */

/* What main() sets up before it names the input. */
static struct {
    char *private, *shared, *cache, *file_view, *unshared, *heap, *heap_end, *reserved;
    int file;
} before;

static void check_filled(const volatile char *memory, size_t size, char value)
{
    for (size_t i = 0; i < size; i += PAGE / 4)
        CHECK(memory[i] == value);
}

static void check_and_mark(volatile char *memory, size_t size, char value)
{
    check_filled(memory, size, value);
    for (size_t i = 0; i < size; i += PAGE / 4)
        memory[i] = MARK;
}

SCENARIO(data)
{
    static volatile char untouched[64 * PAGE] = {[32 * PAGE] = 7};
    static __thread volatile char own = 3;
    CHECK(untouched[32 * PAGE]++ == 7 && own++ == 3);
    check_and_mark(before.private, SIZE, 1);
    check_and_mark(before.heap, SIZE, 1);
}

/* Reading maps the kernel's zero page; the scenario after this one then writes there. */
static char zeros[64 * PAGE];

SCENARIO(zeros_read)
{
    check_filled(zeros, sizeof zeros, 0);
}

SCENARIO(zeros_written)
{
    check_and_mark(zeros, sizeof zeros, 0);
}

SCENARIO(written_by_kernel)
{
    char *place = zeros + 8 * PAGE;
    CHECK(*(volatile char *)place == 0 && pread(before.file, place, 1, 0) == 1);
}

SCENARIO(grown_stack)
{
    char frame[256 * PAGE];
    __asm__ volatile("" : : "r"(frame) : "memory");
    check_and_mark(frame, sizeof frame / 2, 0);
}

SCENARIO(heap)
{
    for (size_t size = PAGE; size <= 256 * PAGE; size *= 4)
        check_and_mark(calloc(1, size), size, 0);
}

SCENARIO(raised_break)
{
    CHECK(syscall(SYS_brk, 0) == (long)before.heap_end);
    for (int i = 0; i < 2; i++) {
        CHECK(brk(before.heap_end) == 0);
        check_and_mark(sbrk(SIZE), SIZE, 0);
    }
}

SCENARIO(lowered_break)
{
    check_filled(before.heap_end - SIZE, SIZE, 1);
    sbrk(-SIZE);
    check_and_mark(sbrk(SIZE), SIZE, 0);
    sbrk(-SIZE);
}

SCENARIO(new_mappings)
{
    for (int i = 0; i < 3; i++) {
        char *memory = map_anonymous(NULL, SIZE, MAP_PRIVATE);
        check_and_mark(memory, SIZE, 0);
        if (i == 0)
            munmap(memory, SIZE);
        if (i == 1)
            mprotect(memory, PAGE, PROT_NONE);
    }
}

SCENARIO(resized_mapping)
{
    char *memory = map_anonymous(NULL, SIZE, MAP_PRIVATE);
    check_and_mark(memory, SIZE, 0);
    memory = mremap(memory, SIZE, 4 * SIZE, MREMAP_MAYMOVE);
    check_filled(memory, SIZE, MARK);
    check_and_mark(memory + SIZE, 3 * SIZE, 0);
    munmap(memory + PAGE, PAGE);
    check_and_mark(map_anonymous(memory + PAGE, PAGE, MAP_PRIVATE | MAP_FIXED), PAGE, 0);
}

SCENARIO(mapping_at_address)
{
    void *address = (void *)0x200000000;
    check_and_mark(map_anonymous(address, SIZE, MAP_PRIVATE | MAP_FIXED_NOREPLACE), SIZE, 0);
}

SCENARIO(discarded)
{
    check_filled(before.private, SIZE, 1);
    madvise(before.private, SIZE, MADV_DONTNEED);
    check_filled(before.private, SIZE, 0);
}

SCENARIO(mapped_over)
{
    check_filled(before.private, SIZE, 1);
    check_filled(map_anonymous(before.private, SIZE, MAP_PRIVATE | MAP_FIXED), SIZE, 0);
}

SCENARIO(moved)
{
    check_filled(before.private, SIZE, 1);
    check_filled(mremap(before.private, SIZE, 64 * SIZE, MREMAP_MAYMOVE), SIZE, 1);
}

SCENARIO(unmapped)
{
    check_filled(before.private, SIZE, 1);
    CHECK(munmap(before.private, SIZE) == 0);
}

SCENARIO(protected)
{
    check_and_mark(before.private, SIZE, 1);
    CHECK(mprotect(before.private, SIZE, PROT_NONE) == 0);
}

SCENARIO(unprotected)
{
    CHECK(mprotect(before.file_view, PAGE, PROT_READ | PROT_WRITE) == 0);
    check_and_mark(before.file_view, 1, 0x7f);
}

SCENARIO(written_through_proc)
{
    CHECK(*(volatile char *)before.file_view == 0x7f);
    int memory = open("/proc/self/mem", O_RDWR); /* confinement may forbid this */
    CHECK(memory < 0 || pwrite(memory, "x", 1, (off_t)before.file_view) == 1);
}

/* Memory that the program keeps from its children is still its own. */
SCENARIO(kept_from_children)
{
    check_and_mark(before.unshared, SIZE, 1);
}

SCENARIO(shared_mapping)
{
    check_and_mark(before.shared, SIZE, 1);
}

SCENARIO(large_shared_mapping)
{
    check_and_mark(before.cache + SIZE, SIZE, 1);
    check_and_mark(before.cache + CACHE_SIZE - SIZE, SIZE, 0);
}

SCENARIO(large_shared_mapping_in_child)
{
    check_filled(before.cache, SIZE, 0);
    check_filled(before.cache + SIZE, SIZE, 1);
    if (fork() == 0) {
        memset(before.cache, 2, 2 * SIZE);
        _exit(0);
    }
    wait(NULL);
}

static void *keep_marking(void *memory)
{
    for (int i = 0; i < 5000; i++) {
        *(volatile char *)memory = MARK;
        usleep(100);
    }
    return NULL;
}

/* As a thread's stack and heap are made. What is not opened yet must fault in every run. */
static void open_reserved(char *reserved)
{
    int ends[2];
    char *part = reserved + PAGE;
    CHECK(pipe(ends) == 0 && write(ends[1], part, 1) < 0 && errno == EFAULT);
    CHECK(mprotect(part, SIZE, PROT_READ | PROT_WRITE) == 0);
    check_and_mark(part, SIZE, 0);
    CHECK(mprotect(part, PAGE, PROT_READ | PROT_WRITE) == 0 && *part == MARK);
    CHECK(write(ends[1], reserved, 1) < 0 && write(ends[1], part + SIZE, 1) < 0);
    CHECK(madvise(reserved, PAGE + SIZE, MADV_DONTNEED) == 0);
}

static char *reserve(void)
{
    return mmap(NULL, 3 * SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

SCENARIO(opened_reservation)
{
    char *reserved = reserve();
    open_reserved(reserved);
    check_and_mark(reserved + PAGE, SIZE, 0);
    CHECK(munmap(reserved, 3 * SIZE) == 0);
}

SCENARIO(opened_earlier_reservation)
{
    open_reserved(before.reserved);
    check_and_mark(before.reserved + PAGE, SIZE, 0);
}

SCENARIO(thread_left_running)
{
    pthread_t thread;
    usleep(1000);
    check_filled(before.private, SIZE, 1);
    CHECK(pthread_create(&thread, NULL, keep_marking, before.private) == 0);
}

SCENARIO(child_left_running)
{
    usleep(1000);
    check_filled(before.shared, SIZE, 1);
    CHECK(waitpid(-1, NULL, WNOHANG) == -1 && errno == ECHILD);
    if (fork() == 0) {
        setsid();
        keep_marking(before.shared);
        _exit(0);
    }
}

int main(int argc, char **argv)
{
    before.private = memset(map_anonymous(NULL, SIZE, MAP_PRIVATE), 1, SIZE);
    before.shared = memset(map_anonymous(NULL, SIZE, MAP_SHARED), 1, SIZE);
    before.cache = map_anonymous(NULL, CACHE_SIZE, MAP_SHARED);
    memset(before.cache + SIZE, 1, SIZE);
    before.unshared = memset(map_anonymous(NULL, SIZE, MAP_PRIVATE), 1, SIZE);
    madvise(before.unshared, PAGE, MADV_DONTFORK);
    madvise(before.unshared + PAGE, PAGE, MADV_WIPEONFORK);
    before.heap = memset(malloc(SIZE), 1, SIZE);
    before.heap_end = (char *)memset(sbrk(SIZE), 1, SIZE) + SIZE;
    before.reserved = reserve();
    before.file = open(argv[0], O_RDONLY);
    before.file_view = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, before.file, 0);
    return scenario_main(argv[argc - 1]);
}
