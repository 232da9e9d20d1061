/* Overflows a block, which comes from a pool unless the switches of three runtimes say otherwise.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int is_set(const char *name, const char *value)
{
    return getenv(name) && strcmp(getenv(name), value) == 0;
}

int main(int count, char **arguments)
{
    static char pool[256];
    int is_unpooled = is_set("G_SLICE", "always-malloc") && is_set("PYTHONMALLOC", "malloc") &&
                      is_set("USE_ZEND_ALLOC", "0");
    FILE *file = fopen(arguments[count - 1], "rb");
    volatile char *block = is_unpooled ? malloc(32) : pool;
    block[32] = (char)fgetc(file);
    return 0;
}
