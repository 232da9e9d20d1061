/* Takes blocks of the size that its input names, and fails if an earlier run has left a trace. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int runs;

int main(int argc, char **argv)
{
    char text[32] = "";
    FILE *file = fopen(argv[argc - 1], "r");
    if (!fgets(text, sizeof text, file))
        return 1;
    size_t size = strtoul(text, NULL, 10) + 1;
    int traces = runs++;
    for (int i = 0; i < 4; i++) {
        volatile char *block = calloc(size, 1);
        traces += block[0] + block[size - 1];
        block[0] = block[size - 1] = 1;
        free((void *)block);
        if (strstr(text, "freed"))
            traces += block[0] ? 0 : 1;
    }
    return traces;
}
