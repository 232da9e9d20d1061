/* helped WAY FILE: crashes on an input that starts with X, which it reads "after" a helper has, or
 * through "popen". */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    char command[4200];
    if (argc != 3)
        return 2;
    int piped = strcmp(argv[1], "popen") == 0;
    snprintf(command, sizeof command, piped ? "cat '%s'" : "grep -q '^[XY]' '%s'", argv[2]);
    if (!piped && system(command) != 0) {
        fgetc(fopen(argv[2], "r"));
        return 1;
    }
    int first = fgetc(piped ? popen(command, "r") : fopen(argv[2], "r"));
    if (first == 'X')
        abort();
    return 0;
}
