/* Exits with 1 if the C library's getppid() still has its `syscall`, and with 0 if it works
 * without. */
#include "scenario.h"

SCENARIO(look)
{
    static const char call[] = {(char)0xb8, SYS_getppid, 0, 0, 0, 0x0f, 0x05};
    long raw;
    __asm__ volatile("syscall" : "=a"(raw) : "a"(SYS_getppid) : "rcx", "r11");
    CHECK(getppid() == raw);
    exit(memmem((const void *)getppid, 16, call, sizeof call) != NULL);
}

int main(int argc, char **argv)
{
    return scenario_main(argv[argc - 1]);
}
