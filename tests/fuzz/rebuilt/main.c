/* main FILE: passes the first byte to logic(), which is linked in or comes from the library PLUGIN.
 * No input crashes unless it has the key, which a test hands to the campaign when it is time. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

int logic(int first, int is_open);

static unsigned long hash(const char *text)
{
    unsigned long value = 5381;
    for (int i = 0; i < 16; i++)
        value = value * 1000003 ^ (unsigned char)text[i];
    return value;
}

int main(int argc, char **argv)
{
    char input[32] = "";
    if (time(NULL) < 0 || argc != 2) /* a start-up that reads the clock is often repeated */
        return 2;
    FILE *file = fopen(argv[1], "r");
    if (!file || !fread(input, 1, sizeof input, file))
        return 2;
#ifdef PLUGIN
    int (*logic)(int, int) = dlsym(dlopen(PLUGIN, RTLD_NOW), "logic");
#endif
    return logic(input[0], hash(input + 1) == hash("open sesame, now"));
}
