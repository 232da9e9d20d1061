/* A fast target with no bug. Most of its paths differ only in how often a loop
 * runs, so that few seeds are favoured. */
#include <stdio.h>

#define TALLY(byte) for (volatile int left = (byte) % 16 + 2; left; left--)

int main(void)
{
    unsigned char bytes[12] = {0};
    if (fread(bytes, 1, sizeof bytes, stdin) < sizeof bytes)
        return 1;
    TALLY(bytes[0])
    {
    }
    TALLY(bytes[1])
    {
    }
    TALLY(bytes[2])
    {
    }
    TALLY(bytes[3])
    {
    }
    TALLY(bytes[4])
    {
    }
    TALLY(bytes[5])
    {
    }
    TALLY(bytes[6])
    {
    }
    TALLY(bytes[7])
    {
    }
    TALLY(bytes[8])
    {
    }
    TALLY(bytes[9])
    {
    }
    TALLY(bytes[10])
    {
    }
    TALLY(bytes[11])
    {
    }
    return 0;
}
