/* A harness. The first byte of an input chooses what it does. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int initialized;
static volatile int sink;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    initialized++;
    return 0;
}

__attribute__((noinline)) static volatile char *make_block(void)
{
    return malloc(10);
}

__attribute__((noinline)) static void check_key(const uint8_t *data)
{
    uint32_t key;
    memcpy(&key, data, sizeof key);
    if (key == 0x51a3e07c)
        abort();
    sink++;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (initialized != 1)
        __builtin_trap();
    if (size < 2)
        return 0;
    if (data[0] == 'K' && size > 4)
        check_key(data + 1);
    if (data[0] == 'P')
        printf("%zu bytes\n", size);
    if (data[0] == 'R') {
        for (size_t i = 1; i < size; i++)
            sink += data[i] == 'R' ? puts("again") : 0;
        return -1;
    }
#ifdef OVERRUNS
    if (data[0] == 'E')
        sink = data[size];
    if (data[0] == 'W')
        make_block()[10] = 1; /* and it is never freed */
#else
    free((void *)make_block());
#endif
    return 0;
}
