#include "forkserver/common/world.h"

#include <elf.h>
#include <errno.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/times.h>
#include <sys/uio.h>

#include "util/clock.h"
#include "util/rng.h"

#define STEP_NS          1000
#define STEADY_READINGS  8192 /* the step doubles after each so many */
#define DOUBLING_LIMIT   20
#define COMPARE_READINGS 64 /* between looks at the CPU time */
#define LAG_LIMIT        (25 * NS_PER_MS)
#define LEAST_BLOCKED    NS_PER_MS
#define UPTIME_NS        (1000 * NS_PER_SECOND) /* at the start */
#define TICKS_PER_NS     3
#define NS_PER_JIFFY     (10 * NS_PER_MS)
#define RESIDENT_KIB     8192
#define DEVICE_RANDOM    0x108
#define DEVICE_URANDOM   0x109

static uint64_t mix(uint64_t value)
{
    return rng_next(&(struct rng){value});
}

void world_begin(struct world *world, uint64_t chance, uint64_t launched)
{
    *world = (struct world){.chance = chance,
                            .launched = launched,
                            .step_limit = NS_PER_SECOND,
                            .random_seed = mix(chance_startup(chance))};
}

void world_begin_run(struct world *world, uint64_t chance)
{
    world->chance = chance;
    world->random_seed = mix(chance);
    world->random_words = world->readings = world->stepped = 0;
    world->elapsed += world->random_seed % NS_PER_MS;
}

bool world_start_fits(const struct world *world, uint64_t chance)
{
    if (world->chance == CHANCE_REAL || chance == CHANCE_REAL)
        return world->chance == chance;
    return chance_startup(chance) == chance_startup(world->chance) &&
           (!world->read_date || chance_date(chance) == chance_date(world->chance));
}

/* Threads and forks share one world. */
static uint64_t add(uint64_t *counter, uint64_t amount)
{
    return __atomic_add_fetch(counter, amount, __ATOMIC_RELAXED);
}

/* Returns how far the clock has moved. */
static uint64_t move_to(struct world *world, uint64_t elapsed)
{
    uint64_t now = __atomic_load_n(&world->elapsed, __ATOMIC_RELAXED);
    while (now < elapsed)
        if (__atomic_compare_exchange_n(&world->elapsed, &now, elapsed, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED))
            return elapsed - now;
    return 0;
}

void world_work(struct world *world, uint64_t ns)
{
    add(&world->elapsed, ns);
}

void world_pass(struct world *world, uint64_t since, uint64_t ns)
{
    add(&world->waited, move_to(world, since + ns));
}

void world_pass_blocked(struct world *world, uint64_t since, uint64_t ns)
{
    if (ns >= LEAST_BLOCKED)
        world_pass(world, since, ns);
}

static void catch_up(struct world *world, const struct world_host *host, bool first)
{
    uint64_t cpu = host->real_ns(host, CLOCK_PROCESS_CPUTIME_ID);
    if (first) {
        world->cpu_mark = cpu;
        world->elapsed_mark = world->elapsed;
    }
    uint64_t due = world->elapsed_mark + cpu - MIN(cpu, world->cpu_mark);
    if (due > world->elapsed + LAG_LIMIT)
        move_to(world, due);
}

static void take_reading(struct world *world, const struct world_host *host)
{
    uint64_t readings = add(&world->readings, 1);
    if (readings % COMPARE_READINGS == 0)
        catch_up(world, host, readings == COMPARE_READINGS);
    /* A thread may be watching the clock only until another is done. */
    uint64_t doublings = host->alone ? MIN(readings / STEADY_READINGS, DOUBLING_LIMIT) : 0;
    uint64_t step = world->stepped < world->step_limit ? (uint64_t)STEP_NS << doublings : 1;
    add(&world->stepped, step);
    add(&world->elapsed, step);
}

uint64_t world_now(const struct world *world, int clock)
{
    uint64_t start =
        clock == CLOCK_REALTIME ? chance_date(world->chance) * NS_PER_SECOND : UPTIME_NS;
    uint64_t fraction = mix(~(uint64_t)chance_startup(world->chance)) % NS_PER_SECOND;
    return start + fraction + world->elapsed;
}

static uint64_t read_date(struct world *world, const struct world_host *host)
{
    take_reading(world, host);
    world->read_date = true;
    return world_now(world, CLOCK_REALTIME);
}

static uint64_t read_uptime(struct world *world, const struct world_host *host)
{
    take_reading(world, host);
    return world_now(world, CLOCK_MONOTONIC);
}

static uint64_t read_cpu_time(struct world *world, const struct world_host *host)
{
    take_reading(world, host);
    return world->elapsed - world->waited;
}

uint64_t world_ticks(struct world *world, const struct world_host *host)
{
    return read_uptime(world, host) * TICKS_PER_NS;
}

size_t world_tick_instruction(const struct world_host *host, long address)
{
    uint8_t code[RDTSCP_SIZE] = {0};
    host->read(host, address, code, sizeof code);
    if (code[0] != 0x0f)
        return 0;
    if (code[1] == 0x31)
        return 2;
    return code[1] == 0x01 && code[2] == 0xf9 ? RDTSCP_SIZE : 0;
}

/* Store a result, unless the call has no place for it. */
static long give(const struct world_host *host, long address, const void *value, size_t size)
{
    return !address || host->write(host, address, value, size) ? 0 : -EFAULT;
}

static long give_clock(struct world *world, const struct world_host *host, int clock, long address)
{
    uint64_t ns;
    if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_TAI)
        ns = read_date(world, host);
    else if (clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID || clock < 0)
        ns = read_cpu_time(world, host);
    else if (clock <= CLOCK_BOOTTIME)
        ns = read_uptime(world, host);
    else
        return NO_ANSWER;
    struct timespec time = clock_timespec(ns);
    return address ? give(host, address, &time, sizeof time) : -EFAULT;
}

uint64_t world_random(struct world *world)
{
    return mix(world->random_seed + mix(add(&world->random_words, 1)));
}

static long word_at(const struct world_host *host, long address)
{
    long word = 0;
    host->read(host, address, &word, sizeof word);
    return word;
}

/* A new program's stack has a count, that many arguments, a zero, the environment and a zero. */
static long auxiliary_vector(const struct world_host *host, long stack)
{
    const long word = sizeof stack;
    long address = stack + (word_at(host, stack) + 2) * word;
    while (word_at(host, address))
        address += word;
    return address + word;
}

long world_begin_program(struct world *world, const struct world_host *host, long stack)
{
    long vector = auxiliary_vector(host, stack);
    if (world->chance == CHANCE_REAL)
        return vector;
    const uint64_t bytes[] = {world_random(world), world_random(world)};
    Elf64_auxv_t entry;
    for (long address = vector; host->read(host, address, &entry, sizeof entry) && entry.a_type;
         address += sizeof entry) {
        /* Without the vDSO, every runtime makes system calls. UPX takes AT_IGNORE for a free slot,
         * and the loader then finds the stub's entries after the program's. */
        if (entry.a_type == AT_SYSINFO_EHDR)
            host->write(host, address, &(Elf64_auxv_t){AT_NOTELF}, sizeof entry);
        if (entry.a_type == AT_RANDOM)
            host->write(host, (long)entry.a_un.a_val, bytes, sizeof bytes);
    }
    return vector;
}

static long give_random(struct world *world, const struct world_host *host, long address,
                        long wanted)
{
    size_t size = MIN((size_t)wanted, INT32_MAX);
    uint64_t words[32];
    for (size_t done = 0; done < size; done += sizeof words) {
        size_t part = MIN(size - done, sizeof words);
        for (size_t i = 0; i * sizeof *words < part; i++)
            words[i] = world_random(world);
        if (!host->write(host, address + (long)done, words, part))
            return done ? (long)done : -EFAULT;
    }
    return (long)size;
}

long world_answer(struct world *world, const struct world_host *host, const struct call *call)
{
    const long *argument = call->argument;
    if (world->chance == CHANCE_REAL)
        return NO_ANSWER;
    switch (call->number) {
    case SYS_clock_gettime:
        return give_clock(world, host, (int)argument[0], argument[1]);
    case SYS_time: {
        long seconds = (long)(read_date(world, host) / NS_PER_SECOND);
        return give(host, argument[0], &seconds, sizeof seconds) ? -EFAULT : seconds;
    }
    case SYS_gettimeofday: {
        struct timeval time = clock_timeval(read_date(world, host));
        const int zone[2] = {0};
        return give(host, argument[0], &time, sizeof time) |
               give(host, argument[1], zone, sizeof zone);
    }
    case SYS_times: {
        struct tms times = {.tms_utime = (clock_t)(read_cpu_time(world, host) / NS_PER_JIFFY)};
        long jiffies = (long)(world_now(world, CLOCK_MONOTONIC) / NS_PER_JIFFY);
        return give(host, argument[0], &times, sizeof times) ? -EFAULT : jiffies;
    }
    case SYS_getrusage: {
        if ((int)argument[0] < RUSAGE_CHILDREN || (int)argument[0] > RUSAGE_THREAD)
            return NO_ANSWER;
        struct rusage usage = {.ru_utime = clock_timeval(read_cpu_time(world, host)),
                               .ru_maxrss = RESIDENT_KIB};
        return give(host, argument[1], &usage, sizeof usage);
    }
    case SYS_getrandom:
        return give_random(world, host, argument[0], argument[1]);
    default:
        return NO_ANSWER;
    }
}

bool world_is_random_device(unsigned mode, uint64_t device)
{
    return S_ISCHR(mode) && (device == DEVICE_RANDOM || device == DEVICE_URANDOM);
}

long world_read_device(struct world *world, const struct world_host *host, const struct call *call)
{
    const long *argument = call->argument;
    if (world->chance == CHANCE_REAL)
        return NO_ANSWER;
    if (call->number == SYS_read || call->number == SYS_pread64)
        return give_random(world, host, argument[1], argument[2]);
    if (call->number != SYS_readv || (unsigned long)argument[2] > UIO_MAXIOV)
        return NO_ANSWER;
    long total = 0;
    for (long i = 0; i < argument[2]; i++) {
        struct iovec part;
        long given = host->read(host, argument[1] + i * (long)sizeof part, &part, sizeof part)
                         ? give_random(world, host, (long)part.iov_base, (long)part.iov_len)
                         : -EFAULT;
        if (given < 0)
            return total ? total : given;
        total += given;
    }
    return total;
}
