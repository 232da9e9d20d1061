#include "fuzz/crash/growth.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "forkserver/sandbox/sandbox.h"
#include "forkserver/tracee.h"
#include "fuzz/crash/crash_group.h"
#include "util/alloc.h"

/* A sample is taken each time the total has grown by this part of itself. */
#define SAMPLE_DIVISOR 16
#define SAMPLE_LIMIT   400
/* A file counts for its share of the limit on files. */
#define FILE_WEIGHT ((int64_t)(SANDBOX_DISK_LIMIT / SANDBOX_FILE_LIMIT))
/* A larger step of the heap's end is that of another program. */
#define HEAP_STEP_LIMIT ((int64_t)(64 * GIB))
#define AMOUNT_LIMIT    ((int64_t)1 << 47)

static const struct {
    int64_t least_sample;
    uint64_t least_cause; /* a site that has done less did not take the run to the limit */
} scales[GROWTH_LIMITS] = {
    [LIMIT_MEMORY] = {MIB, SANDBOX_MEMORY_LIMIT / 32},
    [LIMIT_DISK] = {MIB, SANDBOX_DISK_LIMIT / 32},
    [LIMIT_PROCESSES] = {1, SANDBOX_PROCESS_LIMIT / 32},
};

static int64_t size_of(long argument)
{
    return (int64_t)MIN((uint64_t)argument, (uint64_t)AMOUNT_LIMIT);
}

static int64_t heap_step(struct growth *growth, uint64_t end)
{
    if (!end)
        return 0;
    int64_t step = (int64_t)(end - growth->heap_end);
    growth->heap_end = end;
    return step > -HEAP_STEP_LIMIT && step < HEAP_STEP_LIMIT ? step : 0;
}

/* A buffer that comes and goes is not to blame for what leaks beside it. It is known by its size.
 */
static int64_t mapping_asked(struct growth *growth, int64_t size)
{
    uint64_t mapped = (*table_slot(&growth->mapped, (uint64_t)size))++;
    uint64_t unmapped = table_get(&growth->unmapped, (uint64_t)size);
    return unmapped && 4 * unmapped >= 3 * mapped ? 0 : size;
}

/* What is only reserved does not count until it is made writable. */
static int64_t memory_asked(struct growth *growth, const struct call *call)
{
    const long *argument = call->argument;
    switch (call->number) {
    case SYS_brk:
        return heap_step(growth, (uint64_t)argument[0]);
    case SYS_mmap:
        return argument[2] & PROT_WRITE ? mapping_asked(growth, size_of(argument[1])) : 0;
    case SYS_mprotect:
        return argument[2] & PROT_WRITE ? size_of(argument[1]) : 0;
    case SYS_mremap:
        return size_of(argument[2]) - size_of(argument[1]);
    case SYS_munmap:
        ++*table_slot(&growth->unmapped, (uint64_t)size_of(argument[1]));
        return 0;
    default:
        return 0;
    }
}

static int64_t disk_asked(const struct call *call)
{
    const long *argument = call->argument;
    switch (call->number) {
    case SYS_write:
    case SYS_pwrite64:
        return argument[0] > STDERR_FILENO ? size_of(argument[2]) : 0;
    case SYS_ftruncate:
        return size_of(argument[1]);
    case SYS_fallocate:
        return size_of(argument[3]);
    case SYS_open:
        return argument[1] & O_CREAT ? FILE_WEIGHT : 0;
    case SYS_openat:
        return argument[2] & O_CREAT ? FILE_WEIGHT : 0;
    case SYS_writev:
    case SYS_creat:
    case SYS_mkdir:
    case SYS_mkdirat:
        return FILE_WEIGHT;
    default:
        return 0;
    }
}

static int64_t tasks_asked(const struct call *call)
{
    return call->number == SYS_fork || call->number == SYS_vfork || call->number == SYS_clone ||
           call->number == SYS_clone3;
}

static struct crash *find_site(struct growth *growth, enum limit limit, pid_t thread)
{
    struct tally *tally = &growth->tallies[limit];
    struct crash *site = alloc_zeroed(1, sizeof *site);
    site->result = (struct run_result){OUTCOME_LIMIT, limit};
    site->errors = alloc_zeroed(1, 1);
    site->moment.registers = tracee_registers(thread);
    stack_open(&site->stack, growth->program, thread);
    stack_unwind(&site->stack, &site->moment.registers);
    crash_name_runaway(site);
    crash_group(site);
    array_each (known, &tally->sites)
        if ((*known)->signature == site->signature) {
            crash_free(site);
            return *known;
        }
    stack_keep_frames(&site->stack);
    array_push(&tally->sites, site);
    return site;
}

static void count(struct growth *growth, enum limit limit, int64_t amount, pid_t thread)
{
    struct tally *tally = &growth->tallies[limit];
    tally->total += amount;
    tally->unsampled = MAX(tally->unsampled + amount, 0);
    int64_t due = MAX(scales[limit].least_sample, tally->total / SAMPLE_DIVISOR);
    if (tally->unsampled < due || tally->samples++ >= SAMPLE_LIMIT)
        return;
    find_site(growth, limit, thread)->growth += (uint64_t)tally->unsampled;
    tally->unsampled = 0;
}

void growth_follow(struct growth *growth, const struct tracee_stop *stop)
{
    /* Under a chance value, the program that matters is followed already. */
    if (growth->plain->options.chance == CHANCE_REAL)
        stop->tracee->syscalls = true;
    if (stop->event != TRACEE_SYSCALL)
        return;
    const int64_t amounts[GROWTH_LIMITS] = {[LIMIT_MEMORY] = memory_asked(growth, &stop->call),
                                            [LIMIT_DISK] = disk_asked(&stop->call),
                                            [LIMIT_PROCESSES] = tasks_asked(&stop->call)};
    for (enum limit limit = 0; growth->plain->has_input && limit < GROWTH_LIMITS; limit++)
        if (amounts[limit])
            count(growth, limit, amounts[limit], stop->tracee->tid);
}

void growth_record(struct growth *growth, const struct plain *plain, struct crash *crash)
{
    enum limit limit = (enum limit)crash->result.status;
    struct crash **largest = NULL;
    array_each (site, &growth->tallies[limit].sites)
        if (!largest || (*site)->growth > (*largest)->growth)
            largest = site;
    if (!largest || (*largest)->growth < scales[limit].least_cause)
        return;
    struct crash run = *crash;
    *crash = **largest;
    **largest = (struct crash){0};
    crash->result = run.result;
    crash->took_input = run.took_input;
    crash->conversation = run.conversation;
    free(crash->errors);
    crash->errors = alloc_format("%s", plain->errors);
}

void growth_free(struct growth *growth)
{
    table_free(&growth->mapped);
    table_free(&growth->unmapped);
    for (enum limit limit = 0; limit < GROWTH_LIMITS; limit++) {
        array_each (site, &growth->tallies[limit].sites)
            crash_free(*site);
        array_free(&growth->tallies[limit].sites);
    }
}
