/* One function loses its return address, to where the input's first byte says. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#ifndef MENDED
#define MENDED "" /* the letters that no longer do so */
#endif

extern const char astray[];

__attribute__((noinline, used)) static void bystander(void)
{
    __asm__ volatile(".byte 0xb8; astray: nop; ud2; nop"); /* inside a mov */
}

__attribute__((noinline)) static void victim(char where)
{
    volatile uintptr_t *slot = (uintptr_t *)__builtin_frame_address(0) + 1;
    if (strchr(MENDED, where))
        return;
    if (where == 'A')
        *slot = (uintptr_t)astray;
    else if (where == 'U' || where == 'W')
        *slot = where == 'U' ? 0x1000 : 0x4141414141414141; /* unmapped, or not canonical */
    fflush(stdout);
    __asm__ volatile("");
}

int main(void)
{
    char text[16] = "";
    if (fgets(text, sizeof text, stdin) && strstr(text, "key"))
        victim(text[0]);
    return 0;
}
