/* Writes out more than its block holds, and so part of the next, which it has never set. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int count, char **arguments)
{
    FILE *file = fopen(arguments[count - 1], "rb");
    size_t size = fgetc(file) == 'R' ? 200 : 100;
    char *block = memset(malloc(100), 'a', 100), *next = malloc(100);
    fwrite(block, 1, size, stdout);
    free(next);
    return 0;
}
