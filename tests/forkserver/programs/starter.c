/* starter FILE PROGRAM: looks at the file, has the program work on it, and looks at it again. */
#include "scenario.h"

static NOINLINE int count_vowels(const char *path)
{
    int count = 0;
    int fd = open(path, O_RDONLY);
    for (char letter; read(fd, &letter, 1) == 1;)
        count += strchr("aeiou", letter) ? puts("vowel") > 0 : 0;
    return count;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    int before = count_vowels(argv[1]);
    pid_t child = fork();
    if (!child)
        _exit(execl(argv[2], argv[2], argv[1], NULL));
    CHECK(wait_status(child) == 0 && count_vowels(argv[1]) == before);
    return 0;
}
