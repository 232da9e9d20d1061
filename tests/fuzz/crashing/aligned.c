/* aligned.c: a correct program with many paths, which insists on malloc()'s alignment. */
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int main(void)
{
    int byte = getchar();
    void *volatile block = malloc(13);
    if ((uintptr_t)block % _Alignof(max_align_t))
        abort();
    free(block);
    for (int i = 0; i < 64 && byte != EOF; i++, byte = getchar()) {
        if (byte & 1)
            puts("odd");
        if (byte & 2)
            fflush(stdout);
    }
    return 0;
}
