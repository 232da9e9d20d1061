/* Treats its input, which holds the scenario's name, as the ordinary file that it must seem. */
#include "scenario.h"

#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/uio.h>

static const char *path;

static int open_input(int flags)
{
    int fd = open(path, flags, 0600);
    CHECK(fd >= 0);
    return fd;
}

static void print_rest(int fd)
{
    char text[256];
    ssize_t size = read(fd, text, sizeof text);
    CHECK(size >= 0 && read(fd, text, sizeof text) == 0);
    printf("%zd ", size);
    for (ssize_t i = 0; i < size; i++)
        putchar(text[i] ? text[i] : '0');
    putchar('\n');
}

SCENARIO(attributes)
{
    struct stat by_path, by_descriptor;
    struct statx extended;
    int fd = open_input(O_RDONLY | O_CLOEXEC), waiting;
    CHECK(lstat(path, &by_path) == 0 && fstat(fd, &by_descriptor) == 0);
    CHECK(statx(AT_FDCWD, path, 0, STATX_BASIC_STATS, &extended) == 0);
    CHECK(by_path.st_ino == by_descriptor.st_ino && by_path.st_ino == extended.stx_ino);
    CHECK(S_ISREG(by_path.st_mode) && access(path, R_OK | W_OK) == 0 && !isatty(fd));
    CHECK(ioctl(fd, FIONREAD, &waiting) == 0 && fcntl(fd, F_GETFD) == FD_CLOEXEC);
    printf("%ld %ld %llu %d %lu\n", by_path.st_size, by_descriptor.st_size, extended.stx_size,
           waiting, by_path.st_nlink);
}

SCENARIO(seeking)
{
    char a[2], b[3];
    int fd = open_input(O_RDONLY);
    CHECK(readv(fd, (struct iovec[]){{a, 2}, {b, 3}}, 2) == 5 && pread(fd, a, 2, 6) == 1);
    printf("%.2s %.3s %ld\n", a, b, lseek(fd, 0, SEEK_CUR));
    CHECK(lseek(fd, -9, SEEK_CUR) == -1 && errno == EINVAL && lseek(fd, 9, SEEK_END) == 16);
    print_rest(fd);
    lseek(fd, -3, SEEK_END);
    print_rest(fd);
}

SCENARIO(duplicates)
{
    int fd = open_input(O_RDONLY), copy = dup(fd), apart = open_input(O_RDONLY);
    lseek(fd, 4, SEEK_SET);
    close(fd);
    print_rest(copy);
    CHECK(dup2(apart, 0) == 0);
    print_rest(0);
    print_rest(fcntl(apart, F_DUPFD, 20));
}

SCENARIO(errors)
{
    void *volatile bad = (void *)PAGE;
    char byte;
    int fd = open_input(O_RDONLY);
    CHECK(write(fd, "x", 1) == -1 && errno == EBADF && read(fd, bad, 1) == -1 && errno == EFAULT);
    CHECK(read(open_input(O_WRONLY), &byte, 1) == -1 && errno == EBADF);
    CHECK(open(path, O_RDONLY | O_DIRECTORY) == -1 && errno == ENOTDIR);
    CHECK(open(path, O_RDWR | O_CREAT | O_EXCL, 0600) == -1 && errno == EEXIST);
    CHECK(close(fd) == 0 && read(fd, &byte, 1) == -1 && errno == EBADF);
}

SCENARIO(mapped)
{
    char *view = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, open_input(O_RDONLY), 0);
    CHECK(view != MAP_FAILED && view[6] == 0 && view[20] == 0);
    view[0] = view[20] = 'M';
    puts(view);
    print_rest(open_input(O_RDONLY));
}

SCENARIO(mapped_and_written)
{
    char *view = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, open_input(O_RDWR), 0);
    view[0] = 'M';
    print_rest(open_input(O_RDONLY));
}

SCENARIO(crash_past_mapped_end)
{
    const volatile char *view = mmap(NULL, 2 * PAGE, PROT_READ, MAP_SHARED, open_input(0), 0);
    exit(view[PAGE]);
}

SCENARIO(crash_writing_read_only_view)
{
    *(volatile char *)mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, open_input(O_RDONLY), 0) = 1;
}

SCENARIO(crash_after_unmapping)
{
    volatile char *view = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, open_input(O_RDONLY), 0);
    CHECK(view[0] == 'c' && munmap((void *)view, 1) == 0);
    putchar(view[0]);
}

SCENARIO(mapped_then_changed)
{
    const char *view = mmap(NULL, 1, PROT_READ, MAP_SHARED, open_input(O_RDONLY), 0);
    CHECK(view[0] == 'm' && view[PAGE - 1] == 0);
    CHECK(write(open_input(O_WRONLY), "M", 1) == 1 && view[0] == 'M');
}

SCENARIO(copied_to_a_new_file)
{
    struct stat status;
    CHECK(stat("input.copy", &status) == -1 && stat("./input.copy", &status) == -1);
    int fd = open("input.copy", O_RDWR | O_CREAT, 0644);
    CHECK(pwrite(fd, "late", 4, 6) == 4 && write(fd, "ab", 2) == 2 && ftruncate(fd, 9) == 0);
    CHECK(write(open("input.copy", O_WRONLY | O_APPEND), "!", 1) == 1);
    CHECK(stat("input.copy", &status) == 0 && status.st_size == 10);
    char text[16];
    CHECK(read(open("./input.copy", O_RDONLY), text, sizeof text) == 10);
    CHECK(memcmp(text, "ab\0\0\0\0lat!", 10) == 0 && lseek(fd, 0, SEEK_CUR) == 2);
}

SCENARIO(written)
{
    int fd = open_input(O_RDWR);
    CHECK(write(open_input(O_WRONLY | O_APPEND), "+tag", 4) == 4 && pwrite(fd, "!", 1, 14) == 1);
    print_rest(fd);
    CHECK(ftruncate(fd, 3) == 0);
    print_rest(open_input(O_RDONLY));
    print_rest(open_input(O_RDWR | O_TRUNC));
}

SCENARIO(other_names)
{
    char name[PAGE];
    int fd = open_input(O_RDONLY);
    snprintf(name, sizeof name, "/proc/self/fd/%d", fd);
    print_rest(open(name, O_RDONLY));
    snprintf(name, sizeof name, "/.%s", path);
    print_rest(open(name, O_RDONLY));
    char *base = strrchr(name, '/');
    *base = '\0';
    print_rest(openat(open(name, O_RDONLY), base + 1, O_RDONLY));
}

SCENARIO(sent)
{
    int ends[2];
    CHECK(pipe(ends) == 0 && sendfile(ends[1], open_input(O_RDONLY), NULL, PAGE) == 4);
    close(ends[1]);
    print_rest(ends[0]);
}

SCENARIO(read_by_child)
{
    int fd = open_input(O_RDONLY);
    lseek(fd, 5, SEEK_SET);
    pid_t child = fork();
    if (child == 0) {
        print_rest(fd);
        exit(0);
    }
    CHECK(wait_status(child) == 0);
    print_rest(fd);
}

/* As a compressor does: it refuses to overwrite its output, and deletes its input. */
SCENARIO(compressed)
{
    char name[PAGE];
    snprintf(name, sizeof name, "%s.z", path);
    CHECK(open(name, O_WRONLY | O_CREAT | O_EXCL, 0600) >= 0);
    int fd = open_input(O_RDONLY);
    CHECK(unlink(path) == 0 && access(path, F_OK) == -1);
    print_rest(fd);
}

SCENARIO(replaced)
{
    char name[PAGE];
    snprintf(name, sizeof name, "%s.new", path);
    CHECK(write(creat(name, 0600), "new", 3) == 3 && rename(name, path) == 0);
    print_rest(open_input(O_RDONLY));
}

SCENARIO(made_unreadable)
{
    struct stat file;
    CHECK(stat(path, &file) == 0 && file.st_mode & S_IRUSR && chmod(path, 0) == 0);
}

int main(int argc, char **argv)
{
    path = argv[argc - 1];
    return scenario_main(path);
}
