/* no_children.c: preloaded, it hides the file that CONFIG_PROC_CHILDREN provides from access(). */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

int access(const char *path, int mode)
{
    if (!strstr(path, "/children"))
        return faccessat(AT_FDCWD, path, mode, 0);
    errno = ENOENT;
    return -1;
}
