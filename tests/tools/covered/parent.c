/* Hands its input to the program that its first argument names. With HELPER it is that program. */
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "library.h"

#ifdef HELPER
int main(int argc, char **argv)
{
    FILE *file = fopen(argv[argc - 1], "r");
    return file ? library_entry(fgetc(file)) : 1;
}
#else
int library_entry(int letter)
{
    return letter; /* the parent's namesake */
}

int main(int argc, char **argv)
{
    FILE *file = fopen(argv[argc - 1], "r");
    if (file && fgetc(file) != EOF && fork() == 0) {
        execv(argv[1], argv + 1);
        perror(argv[1]); /* the program is missing */
        _exit(1);
    }
    wait(NULL); /* for the child */
    return 0;
}
#endif
