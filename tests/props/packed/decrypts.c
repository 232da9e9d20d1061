/* A home-made unpacker: its parser runs in an anonymous mapping of SIZE bytes, which gets the
 * protection PROTECTION. With -DGENERATED it acts as a compiler does, and writes an address there.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#ifndef SIZE
#define SIZE       4096
#define PROTECTION (PROT_READ | PROT_EXEC)
#endif

#define HIDDEN __attribute__((section("hidden"), noinline))

extern const char __start_hidden[], __stop_hidden[];

HIDDEN static int inner(char kind, void (*give_up)(void))
{
    volatile char room[40];
    room[0] = kind;
    room[1] = room[2] = 0;
    if (room[0] == 'N')
        *(volatile int *)(intptr_t)room[1] = 1; /* NOLINT: the bug */
    if (room[0] == 'A')
        give_up();
    return room[2];
}

HIDDEN static int outer(const char *text, void (*give_up)(void))
{
    if (*(const uint32_t *)text != 0x5a3d1e55)
        return 0;
    return inner(text[11], give_up) + 1;
}

int main(int argc, char **argv)
{
    char *code = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, __start_hidden, __stop_hidden - __start_hidden);
#ifdef GENERATED
    memcpy(code + 1024, &code, sizeof code);
#endif
    mprotect(code, SIZE, PROTECTION);
    __typeof__(outer) *parse = (void *)(code + ((const char *)outer - __start_hidden));

    char text[32] = "";
    FILE *file = fopen(argv[argc - 1], "rb");
    if (!file || !fread(text, 1, sizeof text - 1, file))
        return 1;
    printf("%d\n", parse(text, abort));
    return 0;
}
