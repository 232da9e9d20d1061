/* built_in_paths.c: makes random calls on the files below -DPLACE, and prints their results. Its
 * input is the seed. */
#define _GNU_SOURCE 1
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef PLACE
#define PLACE "/nonexistent"
#endif

#define PICK(array) (array)[pick(sizeof(array) / sizeof *(array))]

/* The first of each is a real directory, which cannot be renamed. */
static const char *const directories[] = {"sub", ".", ".", ".", "a", "a", "to_sub", "a/..", "shut"};
static const char *const names[] = {"sub", "a", "a", "b", "old", "old", "to_old", "to_b", "fixed"};
static unsigned state;

static unsigned pick(unsigned count)
{
    return (unsigned)rand_r(&state) % count;
}

static void report(const char *call, long result)
{
    printf(" %s=%ld", call, result < 0 ? -errno : result);
}

struct name {
    int directory;
    char path[PATH_MAX];
};

/* By its whole path, from an open directory, or from the working directory. */
static struct name choose(const char *last, int may_move)
{
    struct name name = {AT_FDCWD};
    char directory[200], reached[PATH_MAX] = "";
    snprintf(directory, sizeof directory, PLACE "/%s", PICK(directories));
    unsigned way = pick(3);
    int fd = way == 0 ? open(directory, O_RDONLY | O_DIRECTORY) : -1;
    if (fd >= 0 || (way == 1 && may_move && chdir(directory) == 0)) {
        name.directory = fd >= 0 ? fd : AT_FDCWD;
        snprintf(name.path, sizeof name.path, "%s", last);
    } else {
        snprintf(name.path, sizeof name.path, "%s/%s", directory, last);
    }
    if (name.directory == AT_FDCWD && name.path[0] != '/' && getcwd(reached, sizeof reached))
        printf(" in:%s", reached);
    printf(" %s/%s", directory + strlen(PLACE), last);
    return name;
}

static void use_file(const struct name *name)
{
    static const int flags[] = {
        O_RDONLY,
        O_RDWR,
        O_WRONLY | O_CREAT | O_TRUNC,
        O_RDWR | O_CREAT | O_APPEND,
        O_RDWR | O_CREAT | O_EXCL,
        O_RDONLY | O_NOFOLLOW,
    };
    int fd = openat(name->directory, name->path, PICK(flags), 0666);
    report("open", fd < 0 ? fd : 0);
    char text[64] = "";
    report("read", read(fd, text, sizeof text - 1));
    printf(" '%s'", text);
    report("write", write(fd, &"0123456789"[pick(8)], 2));
    close(fd);
}

static void measure(const struct name *name)
{
    struct stat status = {0};
    report("stat", fstatat(name->directory, name->path, &status, pick(2) * AT_SYMLINK_NOFOLLOW));
    printf(" %o %ld", status.st_mode, S_ISDIR(status.st_mode) ? 0 : status.st_size);
    report("access", faccessat(name->directory, name->path, W_OK, 0));
    report("readlink", readlinkat(name->directory, name->path, (char[64]){0}, 64));
}

static void join(const struct name *from, int renames)
{
    struct name to = choose(PICK(names), 0);
    if (renames)
        report("rename", renameat(from->directory, from->path, to.directory, to.path));
    else
        report("link", linkat(from->directory, from->path, to.directory, to.path, 0));
    close(to.directory);
}

static void make_call(void)
{
    const char *last = PICK(names);
    struct name name = choose(last, 1);
    switch (pick(12)) {
    case 0:
        report("mkdir", mkdirat(name.directory, name.path, 0777));
        break;
    case 1:
        report("unlink", unlinkat(name.directory, name.path, 0));
        break;
    case 2:
        report("rmdir", unlinkat(name.directory, name.path, AT_REMOVEDIR));
        break;
    case 3:
        report("symlink", symlinkat(PICK(names), name.directory, name.path));
        break;
    case 4:
        if (name.directory == AT_FDCWD)
            report("truncate", truncate(name.path, pick(4)));
        break;
    case 5:
    case 6:
        if (last != names[0])
            join(&name, pick(4) != 0);
        break;
    case 7:
    case 8:
        measure(&name);
        break;
    default:
        use_file(&name);
    }
    close(name.directory);
}

int main(int argc, char **argv)
{
    char seed[32] = "";
    if (argc < 2 || read(open(argv[1], O_RDONLY), seed, sizeof seed - 1) <= 0)
        return 1;
    state = (unsigned)strtoul(seed, NULL, 10);
    printf("%u:", state);
    umask(022);
    for (int i = 0; i < 40; i++)
        make_call();
    puts("");
    return 0;
}
