#include "props/pins.h"

#include <elf.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "util/alloc.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/file_copy.h"

/* Each takes a descriptor, of which a process often has only 1024. */
#define PIN_LIMIT 384

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool is_packaged(const char *path)
{
    return (starts_with(path, "/usr/") && !starts_with(path, "/usr/local/") &&
            !starts_with(path, "/usr/src/")) ||
           starts_with(path, "/lib/") || starts_with(path, "/lib64/") || starts_with(path, "/bin/");
}

static bool is_code(int fd)
{
    Elf64_Ehdr header = {0};
    if (pread(fd, &header, sizeof header, 0) < 0)
        return false;
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) == 0)
        return header.e_type == ET_EXEC || header.e_type == ET_DYN;
    return memcmp(header.e_ident, "#!", 2) == 0;
}

static bool is_new(const struct pins *pins, const struct stat *status)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t changed = clock_to_ns(status->st_ctim);
    return pins->launched_ns && changed >= pins->launched_ns && changed <= clock_to_ns(now);
}

static bool is_unchanged(const char *name, const struct stat *then)
{
    struct stat now;
    return stat(name, &now) == 0 && now.st_dev == then->st_dev && now.st_ino == then->st_ino &&
           now.st_size == then->st_size && clock_to_ns(now.st_ctim) == clock_to_ns(then->st_ctim);
}

/* Returns a descriptor, or -1. */
static int copy_to_memory(int file, const struct stat *status)
{
    int copy = memfd_create("slime-pin", MFD_CLOEXEC);
    if (copy >= 0 && !file_copy(file, copy, status))
        return copy;
    file_cleanup(&copy);
    return -1;
}

static struct pin *add_pin(struct pins *pins, const char *path)
{
    struct pin pin = {.copied = !is_packaged(path)};
    if (pins->files.count == PIN_LIMIT || stat(path, &pin.status) || !S_ISREG(pin.status.st_mode) ||
        is_new(pins, &pin.status))
        return NULL;
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (!is_code(file))
        return NULL;
    pin.fd = pin.copied ? copy_to_memory(file, &pin.status) : fcntl(file, F_DUPFD_CLOEXEC, 0);
    if (pin.fd < 0 || !is_unchanged(path, &pin.status)) {
        file_cleanup(&pin.fd);
        return NULL;
    }
    pin.path = alloc_format("%s", path);
    pin.content = alloc_format("/proc/%d/fd/%d", getpid(), pin.fd);
    struct pin *added = alloc_copy(&pin, sizeof pin);
    array_push(&pins->files, added);
    array_push(&pins->names, (struct pin_name){alloc_format("%s", path), added});
    return added;
}

static struct pin *find(const struct pins *pins, const char *name)
{
    array_each (known, &pins->names)
        if (strcmp(known->name, name) == 0)
            return known->pin;
    return NULL;
}

const struct pin *pins_find(const struct pins *pins, const char *name)
{
    return find(pins, name);
}

static void add_name(struct pins *pins, const char *name, struct pin *pin)
{
    AUTO_FREE char *copy = alloc_format("%s", name);
    AUTO_FREE char *directory = realpath(dirname(copy), NULL);
    const char *slash = strrchr(name, '/');
    if (directory && slash) {
        AUTO_FREE char *link = alloc_format("%s%s", directory[1] ? directory : "", slash);
        if (!find(pins, link))
            array_push(&pins->names, (struct pin_name){alloc_format("%s", link), pin, true});
    }
    if (!find(pins, name))
        array_push(&pins->names, (struct pin_name){alloc_format("%s", name), pin});
}

const struct pin *pins_keep(struct pins *pins, const char *name)
{
    struct pin *pin = find(pins, name);
    AUTO_FREE char *path = pin ? NULL : realpath(name, NULL);
    if (!path)
        return pin;
    if (!(pin = find(pins, path)))
        pin = add_pin(pins, path);
    if (pin)
        add_name(pins, name, pin);
    return pin;
}

void pins_note_launch(struct pins *pins)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    pins->launched_ns = clock_to_ns(now);
}

/* The other files of a build are likely to follow, and to be found relative to this one. */
static void take_change(struct pins *pins, struct pin *changed)
{
    if (!pins->changes++)
        notes_say(&pins->notes,
                  "%s has changed; going on with the build that this session began with. Stop and "
                  "run the same command again to fuzz the new one",
                  changed->path);
    changed->stands_in = true;
    array_each (pin, &pins->files)
        (*pin)->stands_in |= (*pin)->copied;
}

static unsigned check(struct pins *pins, bool packaged_too)
{
    array_each (known, &pins->names) {
        struct pin *pin = known->pin;
        if (!pin->stands_in && (pin->copied || packaged_too) &&
            !is_unchanged(known->name, &pin->status))
            take_change(pins, pin);
    }
    return pins->changes;
}

unsigned pins_check(struct pins *pins)
{
    return check(pins, true);
}

unsigned pins_check_quickly(struct pins *pins)
{
    return check(pins, false);
}

void pins_free(struct pins *pins)
{
    array_each (pin, &pins->files) {
        close((*pin)->fd);
        free((*pin)->path);
        free((*pin)->content);
        free(*pin);
    }
    array_each (known, &pins->names)
        free(known->name);
    array_free(&pins->files);
    array_free(&pins->names);
}

const char *pins_real_path(const char *path)
{
    const char *root = strstr(path, "/" PINS_TREE_NAME "/");
    return root ? root + strlen("/" PINS_TREE_NAME) : path;
}
