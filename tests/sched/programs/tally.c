/* A fast target with a few dozen paths and no bug. */
#include <stdio.h>

int main(void)
{
    volatile unsigned small = 0, large = 0;
    for (int byte, count = 0; count < 16 && (byte = getchar()) != EOF; count++) {
        if (byte < 16)
            small++;
        else if (byte > 240)
            large++;
    }
    return 0;
}
