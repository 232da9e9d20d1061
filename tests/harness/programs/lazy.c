/* A harness that sets itself up in its first call, with a thread that stays. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static volatile int ready;

static void *idle(void *unused)
{
    pause();
    return unused;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!ready) {
        pthread_t thread;
        pthread_create(&thread, NULL, idle, NULL);
        fputs("setting up\n", stderr);
        while (ready < 50000000)
            ready++;
    }
    if (size && data[0] == 'L')
        abort();
    return 0;
}
