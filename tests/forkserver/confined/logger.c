/* logger.c: has a crash that lies behind writes to the built-in directory -DPLACE. It traps if it
 * finds what an earlier run wrote. */
#define _GNU_SOURCE 1
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef PLACE
#define PLACE "/nonexistent"
#endif

int main(int argc, char **argv)
{
    int log = open(PLACE "/log", O_WRONLY | O_CREAT | O_APPEND, 0600);
    if (argc < 2 || write(log, "start", 5) != 5 || mkdir(PLACE "/work", 0700) ||
        chdir(PLACE "/work"))
        return 1;
    char byte = 0, temporary[] = PLACE "/saved.XXXXXX";
    if (read(open(argv[1], O_RDONLY), &byte, 1) != 1)
        return 1;
    struct stat status;
    if (write(log, "run", 3) != 3 || stat("../log", &status) || mkdir("run", 0700) || chdir("run"))
        return 1;
    if (status.st_size != 8 || access(PLACE "/saved", F_OK) == 0 || access(PLACE "/old", F_OK))
        __builtin_trap();
    if (write(mkstemp(temporary), &byte, 1) != 1 || rename(temporary, PLACE "/saved") ||
        unlink(PLACE "/old"))
        return 1;
    char saved = 0;
    if (read(open("../../saved", O_RDONLY), &saved, 1) == 1 && saved == '!')
        abort();
    return 0;
}
