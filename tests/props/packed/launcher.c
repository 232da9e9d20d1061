/* launcher PROGRAM INPUT: runs the program on a copy of the input's start, unless that is a remark.
 */
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    char text[32];
    FILE *file = fopen(argv[argc - 1], "rb");
    size_t size = file ? fread(text, 1, sizeof text, file) : 0;
    FILE *copy = fopen("copy", "wb");
    if (!size || text[0] == '#' || !copy || !fwrite(text, size, 1, copy) || fclose(copy))
        return 1;
    if (fork() == 0)
        _exit(execl(argv[1], argv[1], "copy", NULL));
    int status;
    return wait(&status) < 0 || status != 0;
}
