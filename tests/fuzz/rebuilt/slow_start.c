/* Makes a program run long enough for its use of the disk to be checked. */
__attribute__((constructor)) static void spin(void)
{
    for (volatile int i = 0; i < 100000000; i++)
        continue;
}
