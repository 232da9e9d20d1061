/* caller.c: calls the target's function with one input (table.h). It has no C library. */
#include <sys/mman.h>
#include <time.h>

#include "forkserver/caller/table.h"
#include "forkserver/common/outcome.h"

#define TABLE ((struct caller_table *)CALLER_TABLE)
#define GUARD (64 * KIB)
/* A sanitizer prepares hundreds of blocks at once for each class of sizes up to this. */
#define LARGEST_CLASS KIB

extern const uint8_t caller_frames[];
_Noreturn void caller_main(long unused_data, long unused_size, long third, long fourth, long fifth,
                           long sixth);

static long system_call(long number, long first, long second, long third, long flags)
{
    register long r10 __asm__("r10") = flags;
    register long r8 __asm__("r8") = -1;
    register long r9 __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

static _Noreturn void leave(int status)
{
    for (;;)
        system_call(SYS_exit_group, status, 0, CALLER_MARK, 0);
}

/* The first block of a class costs a sanitizer more time than a run. */
static void warm_allocator(void)
{
    for (size_t size = 16; size <= LARGEST_CLASS; size += MAX(size / 8, 16))
        TABLE->release(TABLE->allocate(size));
}

/* Returns the end of room for any input, with a guard after it. */
static uint8_t *map_guarded_room(void)
{
    long start = system_call(SYS_mmap, 0, INPUT_LIMIT + GUARD, PROT_NONE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);
    if (start < 0 || system_call(SYS_mprotect, start, INPUT_LIMIT, PROT_READ | PROT_WRITE, 0))
        leave(1);
    return (uint8_t *)start + INPUT_LIMIT;
}

static struct bytes ask_for_input(const struct mutator_link **link)
{
    struct bytes input = TABLE->input;
    long number = CALLER_SYSCALL;
    uint64_t mark = CALLER_MARK;
    __asm__ volatile("syscall"
                     : "+a"(number), "+D"(input.data), "+S"(input.size), "+d"(mark)
                     :
                     : "rcx", "r11", "memory");
    *link = mark == CALLER_MARK ? NULL : (const struct mutator_link *)mark;
    return input;
}

static uint8_t *fill(uint8_t *block, struct bytes content)
{
    if (TABLE->unpoison)
        TABLE->unpoison(block, content.size);
    uint8_t *to = block;
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(content.data), "+c"(content.size) : : "memory");
    return block;
}

static uint8_t *allocate(size_t size)
{
    uint8_t *block = TABLE->allocate(size);
    if (!block && size)
        leave(1);
    return block;
}

/* The function's further arguments, and where its input is to end if there is no allocator. */
struct setting {
    long third, fourth, fifth, sixth;
    uint8_t *room_end;
};

static inline __attribute__((always_inline)) int call(const struct setting *setting,
                                                      struct bytes input)
{
    uint8_t *end = setting->room_end;
    uint8_t *data = fill(end ? end - input.size : allocate(input.size), input);
    int result = TABLE->function(data, input.size, setting->third, setting->fourth, setting->fifth,
                                 setting->sixth);
    if (!end)
        TABLE->release(data);
    return result;
}

static uint64_t cpu_ns(void)
{
    struct timespec used = {0};
    system_call(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, (long)&used, 0, 0);
    return (uint64_t)(used.tv_sec * 1000000000 + used.tv_nsec);
}

static uint64_t time_call(const struct setting *setting)
{
    uint64_t before = cpu_ns();
    call(setting, TABLE->input);
    return cpu_ns() - before;
}

static void rehearse(const struct setting *setting)
{
    if (TABLE->rehearsal == REHEARSAL_ONCE)
        call(setting, TABLE->input);
    if (TABLE->rehearsal == REHEARSAL_TIMED) {
        TABLE->first_ns = time_call(setting);
        TABLE->second_ns = time_call(setting);
    }
}

static size_t leave_as_it_is(uint8_t *data, size_t size, size_t capacity)
{
    (void)data, (void)capacity;
    return size;
}

static _Noreturn void mutate(const struct mutator_job *job, const struct mutator_link *link)
{
    struct bytes input = {(const uint8_t *)(job + 1), job->size};
    struct bytes other = {input.data + input.size, job->other_size};
    uint8_t *data = allocate(job->capacity);
    size_t size = input.size;
    TABLE->default_mutate = link->mutate;
    if (TABLE->unpoison)
        TABLE->unpoison(data, job->capacity);
    if (other.size)
        size = TABLE->cross(fill(allocate(size), input), size, fill(allocate(other.size), other),
                            other.size, data, job->capacity, job->seed);
    else
        fill(data, input);
    for (unsigned round = 0; round < job->rounds && size <= job->capacity; round++) {
        size_t changed = TABLE->mutate(data, size, job->capacity, job->seed * (2 * round + 3));
        size = changed ? changed : size; /* 0 says that it found nothing to change */
    }
    if (size && size <= job->capacity)
        link->deliver(data, size);
    leave(0);
}

__attribute__((section(".text.entry"), force_align_arg_pointer)) void
caller_main(long unused_data, long unused_size, long third, long fourth, long fifth, long sixth)
{
    (void)unused_data, (void)unused_size;
    struct caller_table *table = TABLE;
    table->default_mutate = leave_as_it_is;
    if (table->is_resolver)
        table->function = ((__typeof__(table->function)(*)(void))(void *)table->function)();
    /* Exceptions and the sanitizers' stacks then go on to the program's own frames. */
    if (table->register_frames)
        table->register_frames(caller_frames);
    if (table->is_sanitized)
        warm_allocator();
    struct setting setting = {third, fourth, fifth, sixth,
                              table->allocate ? NULL : map_guarded_room()};
    rehearse(&setting);

    const struct mutator_link *link;
    struct bytes input = ask_for_input(&link);
    if (link)
        mutate((const struct mutator_job *)input.data, link);
    int result = call(&setting, input);
    if (table->check_heap)
        table->check_heap();
    if (table->flush)
        table->flush(NULL);
    leave(table->may_reject && result == -1 ? STATUS_REJECTED : 0);
}
