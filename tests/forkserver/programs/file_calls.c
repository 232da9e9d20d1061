/* Makes random calls on a few files, chosen by the number in its input. It prints their results
 * in one line at the end, and exits with their checksum. */
#include "scenario.h"

#include <stdarg.h>

#define PICK(...)                                                                                  \
    ((long[]){__VA_ARGS__}[lrand48() % (sizeof((long[]){__VA_ARGS__}) / sizeof(long))])

static const char *input;
static char log_text[16 * PAGE];
static size_t log_size;
static int first_fd;
static char *view;

static __attribute__((format(printf, 1, 2))) void note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_size += vsnprintf(log_text + log_size, sizeof log_text - log_size, format, arguments);
    va_end(arguments);
}

static long result(const char *call, long value)
{
    note(" %s=%ld", call, value < 0 ? -errno : value);
    return value;
}

static const char *some_name(void)
{
    const char *names[] = {input,  input,    input,       "old",        "old",       "./old",
                           "new",  "new",    "./new",     "sub/new",    "empty",     "to_old",
                           "new/", "to_new", "/dev/null", "absent/new", "sub/../old"};
    size_t index = lrand48() % LENGTH(names);
    note(" [%s]", index < 3 ? "input" : names[index]);
    return names[index];
}

static int some_fd(void)
{
    int fd = first_fd + (int)PICK(0, 0, 0, 1, 1, 2);
    note(" [%d]", fd - first_fd);
    return fd;
}

static void note_bytes(const char *bytes, long size)
{
    for (long i = 0; i < size; i++)
        note("%02x", (uint8_t)bytes[i]);
}

static void note_status(long value, const struct stat *status)
{
    if (result("stat", value) == 0)
        note(",%o,%ld", status->st_mode, status->st_size);
}

static void open_some(void)
{
    int flags =
        (int)PICK(O_RDONLY, O_RDONLY, O_RDWR, O_RDWR | O_CREAT, O_WRONLY | O_CREAT | O_TRUNC,
                  O_WRONLY | O_APPEND, O_RDWR | O_CREAT | O_APPEND, O_RDONLY | O_CREAT);
    flags |= (int)PICK(0, 0, 0, 0, O_CLOEXEC, O_NOFOLLOW, O_NONBLOCK, O_EXCL, O_TRUNC);
    note(" [%o]", flags);
    const char *name = some_name();
    int fd = open(name, flags, PICK(0666, 0666, 0640));
    result("open", fd < 0 ? fd : fd - first_fd);
}

/* A real descriptor, which is at its end at once. */
static void open_pipe(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0 && close(ends[1]) == 0);
    note(" pipe=%d,%d", ends[0] - first_fd, ends[1] - first_fd);
}

/* What the agent may answer without the kernel. */
static void common_call(void)
{
    char bytes[16];
    struct stat status;
    long size = PICK(0, 1, 7, 16), offset = PICK(0, 3, 30, 5000, -1);
    int choice = (int)(lrand48() % 15);
    int fd = choice < 11 ? some_fd() : -1;
    switch (choice) {
    case 14:
        return open_pipe();
    case 0:
    case 1:
        return note_bytes(bytes, result("read", read(fd, bytes, size)));
    case 2:
        return note_bytes(bytes, result("pread", pread(fd, bytes, size, offset)));
    case 3:
        return (void)result("write", write(fd, "0123456789abcdef", size));
    case 4:
        return (void)result("pwrite", pwrite(fd, "ghijklmnopqrstuv", size, offset));
    case 5:
        return (void)result("lseek", lseek(fd, offset, (int)PICK(SEEK_SET, SEEK_CUR, SEEK_END)));
    case 6:
        return (void)result("ftruncate", ftruncate(fd, offset));
    case 7:
        return note_status(fstat(fd, &status), &status);
    case 8:
        return (void)result("fcntl", fcntl(fd, (int)PICK(F_GETFL, F_GETFD, F_SETFD), 1));
    case 9:
        return (void)result("close", close(fd));
    case 10:
        if (view)
            munmap(view, PAGE);
        view = mmap(NULL, PAGE, PROT_READ, (int)PICK(MAP_SHARED, MAP_PRIVATE), fd, 0);
        view = result("mmap", view == MAP_FAILED ? -1 : 0) ? NULL : view;
        return;
    case 11:
        return note_status((lrand48() % 2 ? stat : lstat)(some_name(), &status), &status);
    case 12:
        return (void)result("access", access(some_name(), (int)size & (R_OK | W_OK)));
    default:
        return open_some();
    }
}

static void rare_call(void)
{
    const char *name = some_name();
    int fd = some_fd();
    if (strcmp(name, "/dev/null") == 0)
        return;
    switch (lrand48() % 8) {
    case 0:
        return (void)result("unlink", unlink(name));
    case 1:
        return (void)result("rename", name == input ? 0 : rename(name, "new"));
    case 2:
        return (void)result("truncate", truncate(name, 4));
    case 3:
        return (void)result("chmod", chmod(name, 0604));
    case 4:
        return (void)result("dup2", dup2(fd, some_fd()) < 0 ? -1 : 0);
    case 5:
        return (void)result("setfl", fcntl(fd, F_SETFL, O_APPEND));
    case 6:
        return (void)result("symlink", symlink("empty", name));
    default:
        return (void)result("fsync", fsync(fd));
    }
}

static void leave_view(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    note(" beyond");
    map_anonymous((void *)((uintptr_t)info->si_addr & -PAGE), PAGE, MAP_PRIVATE | MAP_FIXED);
}

int main(int argc, char **argv)
{
    char text[16] = "";
    input = argv[argc - 1];
    umask(022);
    handle(SIGBUS, leave_view, 0);
    /* An overlay copies a file at the first write, and earlier mappings then miss changes. */
    close(open("empty", O_RDWR));
    close(first_fd = open("old", O_RDWR));
    int fd = open(input, O_RDONLY);
    CHECK(read(fd, text, sizeof text - 1) > 0 && close(fd) == 0);
    srand48(atoi(text));
    open_some();
    open_some();
    for (int i = 0; i < 40; i++) {
        lrand48() % 30 ? common_call() : rare_call();
        if (view)
            note(" view=%02x%02x", view[0], view[33]);
    }
    printf("%d:%s\n", atoi(text), log_text);
    unsigned sum = 0;
    for (size_t i = 0; i < log_size; i++)
        sum = sum * 31 + log_text[i];
    return (int)(sum % 61);
}
