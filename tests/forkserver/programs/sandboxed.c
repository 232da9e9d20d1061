/* Allows itself only read, write and exit: before it reads standard input, or with an argument
 * after its first byte. The second byte is its exit status. */
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    (void)argv;
    char byte = 0;
    if (argc > 1 && read(0, &byte, 1) != 1)
        return 99;
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) || (argc == 1 && read(0, &byte, 1) != 1) ||
        read(0, &byte, 1) != 1)
        return 99;
    return (int)syscall(SYS_exit, byte - '0');
}
