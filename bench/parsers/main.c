/* Reads the named file and parses it; with -DTHREADED, in a second thread. With -DPERSISTENT it
 * is AFL++'s shared-memory loop instead, and with -DHARNESS a libFuzzer harness. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "parse.h"

#ifdef PERSISTENT
__AFL_FUZZ_INIT();

int main(void)
{
    __AFL_INIT();
    const char *text = (const char *)__AFL_FUZZ_TESTCASE_BUF;
    while (__AFL_LOOP(100000))
        parse(text, __AFL_FUZZ_TESTCASE_LEN);
    return 0;
}
#elif defined HARNESS
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    parse((const char *)data, size);
    return 0;
}
#else
static void *parse_file(void *file)
{
    fseek(file, 0, SEEK_END);
    size_t size = ftell(file);
    rewind(file);
    char *text = malloc(size + 1);
    size = fread(text, 1, size, file);
    fclose(file);
    intptr_t status = parse(text, size);
    free(text);
    return (void *)status;
}

int main(int argc, char **argv)
{
    FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
    if (!file)
        return 2;
    void *status;
#ifdef THREADED
    pthread_t thread;
    if (pthread_create(&thread, NULL, parse_file, file) || pthread_join(thread, &status))
        return 2;
#else
    status = parse_file(file);
#endif
    return status != NULL;
}
#endif
