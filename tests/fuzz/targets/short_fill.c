/* Writes more than it has set if the input is short, with no branch that would tell. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

int main(int count, char **arguments)
{
    char *block = malloc(8);
    (void)!read(open(arguments[count - 1], O_RDONLY), block, 8);
    (void)!write(STDOUT_FILENO, block, 8);
    return 0;
}
