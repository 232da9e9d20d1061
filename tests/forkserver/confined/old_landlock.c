/* old_landlock.c: preloaded, it makes slime-pt see the Landlock version in LANDLOCK_ABI. */
#define _GNU_SOURCE 1
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/syscall.h>

long syscall(long number, long a, long b, long c, long d, long e, long f);

long syscall(long number, long a, long b, long c, long d, long e, long f)
{
    long result = ((__typeof__(syscall) *)dlsym(RTLD_NEXT, "syscall"))(number, a, b, c, d, e, f);
    const char *abi = getenv("LANDLOCK_ABI");
    long old = abi ? strtol(abi, NULL, 10) : result;
    return number == SYS_landlock_create_ruleset && !a && result > old ? old : result;
}
