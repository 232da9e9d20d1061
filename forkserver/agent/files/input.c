#include "forkserver/agent/files/input.h"

static int fd;
static struct stat file;
static uint32_t version;

static long open_file(void)
{
    fd = sys_hide(sys(SYS_open, ORDERS->input_path, O_RDWR | O_CREAT | O_CLOEXEC, file.st_mode));
    return fd < 0 ? fd : sys(SYS_fstat, fd, &file);
}

long input_snapshot(void)
{
    return open_file();
}

void input_look(void)
{
    sys(SYS_stat, ORDERS->input_path, &file);
}

const struct stat *input_status(void)
{
    return &file;
}

int input_descriptor(void)
{
    return fd;
}

bool input_is(const struct stat *status)
{
    return status->st_ino == file.st_ino && status->st_dev == file.st_dev;
}

void input_write(struct bytes bytes)
{
    for (size_t done = 0; done < bytes.size;) {
        long wrote = sys(SYS_pwrite64, fd, bytes.data + done, bytes.size - done, done);
        if (wrote <= 0)
            break;
        done += (size_t)wrote;
    }
    sys(SYS_ftruncate, fd, bytes.size);
}

void input_restore_times(void)
{
    const struct timespec times[] = {file.st_atim, file.st_mtim};
    sys(SYS_utimensat, fd, 0, times, 0);
}

void input_repair(bool keep_inode)
{
    if (REPORTS->input_spoiled && keep_inode) {
        sys(SYS_fchmod, fd, file.st_mode);
    } else if (REPORTS->input_spoiled) {
        if (sys(SYS_unlink, ORDERS->input_path) == -EISDIR)
            sys(SYS_rmdir, ORDERS->input_path);
        REPORTS->input_version++;
    }
    REPORTS->input_spoiled = false;
    /* The snapshot process learns here of a file that a worker created. */
    if (version != REPORTS->input_version) {
        version = REPORTS->input_version;
        sys(SYS_close, fd);
        open_file();
    }
}
