/* A library, built with several values of STEP so that different code takes one address. */
#ifndef STEP
#define STEP 1
#endif

int plugin_run(int (*callback)(int), int rounds);

int plugin_run(int (*callback)(int), int rounds)
{
    int sum = 0;
    for (int i = 0; i < rounds; i += STEP)
        sum += i % 3 ? callback(i) : STEP;
    return sum;
}
