#include "util/file_copy.h"

#include <sys/sendfile.h>

#include "util/base.h"

int file_copy(int from, int to, const struct stat *status)
{
    off_t offset = 0;
    for (ssize_t sent; (sent = sendfile(to, from, &offset, GIB));)
        if (sent < 0)
            return -1;
    if (fchmod(to, (status->st_mode & ACCESSPERMS) | S_IRUSR))
        return -1;
    return futimens(to, (struct timespec[]){status->st_atim, status->st_mtim});
}
