/* launcher PROGRAM INPUT: looks at the input without reading it, and becomes the program. */
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (access(argv[argc - 1], R_OK) == 0 && setenv("LAUNCHED", "1", 1) == 0)
        execv(argv[1], argv + 1);
    return 127;
}
