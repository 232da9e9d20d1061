/* Draws from the source of time or chance that its first argument names, before it reads its input
 * or after. It prints a hash of that, and exits with 7 bits of it. */
#include "scenario.h"

#include <sys/auxv.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/times.h>
#include <time.h>
#include <x86intrin.h>

static __attribute__((target("rdrnd"))) uint64_t draw(const char *source, const char *path)
{
    unsigned long long value = 0;
    unsigned cpu;
    struct timespec time_spec;
    struct timeval time_value;
    struct rusage usage;
    struct stat file;
    if (strcmp(source, "time") == 0)
        return time(NULL);
    if (strcmp(source, "gettimeofday") == 0 && !gettimeofday(&time_value, NULL))
        return time_value.tv_usec;
    if (strcmp(source, "monotonic") == 0 && !clock_gettime(CLOCK_MONOTONIC, &time_spec))
        return time_spec.tv_nsec;
    if (strcmp(source, "usage") == 0 && !getrusage(RUSAGE_SELF, &usage))
        return usage.ru_utime.tv_usec + usage.ru_minflt + clock() + times(&(struct tms){0});
    if (strcmp(source, "mtime") == 0 && !stat(path, &file))
        return file.st_mtim.tv_sec + file.st_mtim.tv_nsec;
    if (strcmp(source, "rdtsc") == 0)
        return __rdtsc() + 7 * __rdtscp(&cpu);
    if (strcmp(source, "at_random") == 0)
        memcpy(&value, (void *)getauxval(AT_RANDOM), sizeof value);
    else if (strcmp(source, "getrandom") == 0)
        CHECK(getrandom(&value, sizeof value, 0) == sizeof value);
    else if (strcmp(source, "urandom") == 0)
        CHECK(fread(&value, sizeof value, 1, fopen("/dev/urandom", "r")) == 1);
    else if (strcmp(source, "duplicate") == 0)
        CHECK(read(dup(open("/dev/../dev/random", O_RDONLY)), &value, sizeof value) ==
              sizeof value);
    else
        CHECK(strcmp(source, "rdrand") == 0 && _rdrand64_step(&value));
    return value;
}

int main(int argc, char **argv)
{
    char byte;
    CHECK(argc == 4);
    int early = strcmp(argv[2], "before") == 0;
    uint64_t value = early ? draw(argv[1], argv[3]) : 0;
    CHECK(read(open(argv[3], O_RDONLY), &byte, 1) >= 0);
    if (!early)
        value = draw(argv[1], argv[3]);
    value *= 0x9e3779b97f4a7c15;
    printf("%016lx\n", value);
    return (int)(value >> 57) | 128;
}
