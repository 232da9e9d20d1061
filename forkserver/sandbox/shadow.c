#include "forkserver/sandbox/shadow.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "util/alloc.h"

#define LINK_LIMIT 40 /* the kernel's */

void shadow_init(struct shadow *shadow, const struct plan *plan)
{
    *shadow = (struct shadow){plan, alloc_format("%s/shadow", plan->home),
                              alloc_format("%s/removed", plan->home)};
}

char *shadow_copy_path(const struct shadow *shadow, const char *path)
{
    return alloc_format("%s%s", path_within(path, shadow->plan->home) ? "" : shadow->root, path);
}

static char *mark_path(const struct shadow *shadow, const char *path)
{
    return alloc_format("%s/%016lx", shadow->marks, XXH64(path, strlen(path), 0));
}

bool shadow_is_removed(const struct shadow *shadow, const char *path)
{
    AUTO_FREE char *mark = mark_path(shadow, path);
    return shadow->is_used && access(mark, F_OK) == 0;
}

int shadow_mark_removed(struct shadow *shadow, const char *path)
{
    AUTO_FREE char *mark = mark_path(shadow, path);
    shadow->is_used = true;
    mkdir(shadow->marks, 0700);
    return mknod(mark, S_IFREG, 0) && errno != EEXIST ? -errno : 0;
}

/* A missing file is no error, and leaves `status` as it is. */
static int measure(const char *path, struct stat *status)
{
    return lstat(path, status) && errno != ENOENT ? -errno : 0;
}

/* Fill in `place`, which describes a directory but has the path of a name in it. */
static int look(const struct shadow *shadow, struct place *place)
{
    bool in_store = path_within(place->path, shadow->plan->home);
    AUTO_FREE char *copy_path = shadow_copy_path(shadow, place->path);
    struct stat real = {0}, copy = {0};
    place->in_real_directory = place->is_real && !in_store;
    int code = place->in_real_directory ? measure(place->path, &real) : 0;
    if (code || ((in_store || shadow->is_used) && (code = measure(copy_path, &copy))))
        return code;
    bool is_removed = real.st_mode && shadow_is_removed(shadow, place->path);
    place->has_real = real.st_mode && !is_removed;
    place->is_real = place->has_real && (!copy.st_mode || S_ISDIR(real.st_mode));
    place->is_diverted |= is_removed || (copy.st_mode && !place->is_real && !in_store);
    place->status = place->is_real ? real : copy;
    int length = snprintf(place->actual, PATH_MAX, "%s", place->is_real ? place->path : copy_path);
    return length < PATH_MAX ? 0 : -ENAMETOOLONG;
}

/* Begin at the root, or at the store to save steps. Returns the rest of `path`. */
static const char *begin(const struct shadow *shadow, const char *path, struct place *place)
{
    /* The kernel names an open directory of the shadow by its path in the store. */
    if (path_within(path, shadow->root))
        path += strlen(shadow->root);
    bool in_store = path_within(path, shadow->plan->home);
    const char *start = in_store ? shadow->plan->home : "/";
    snprintf(place->path, PATH_MAX, "%s", start);
    snprintf(place->actual, PATH_MAX, "%s", start);
    place->is_real = place->has_real = !in_store;
    place->in_real_directory = false;
    lstat(start, &place->status);
    return in_store ? path + strlen(start) : path;
}

static int descend(const struct shadow *shadow, struct place *place, const char *name, size_t size)
{
    size_t length = place->path[1] ? strlen(place->path) : 0;
    if (length + 1 + size >= PATH_MAX)
        return -ENAMETOOLONG;
    snprintf(place->path + length, PATH_MAX - length, "/%.*s", (int)size, name);
    if (path_within(place->path, "/proc") || path_within(place->path, "/sys"))
        return -EACCES;
    return look(shadow, place);
}

/* The path that leads on from the link at `place`. */
static char *through_link(const struct place *place, const char *rest)
{
    char content[PATH_MAX] = "";
    if (readlink(place->actual, content, sizeof content - 1) <= 0)
        return NULL;
    AUTO_FREE char *parent = path_parent(place->path);
    return content[0] == '/' ? alloc_format("%s%s", content, rest)
                             : alloc_format("%s/%s%s", parent, content, rest);
}

/* Walk to the end of `path`, or as far as a link or "..": then `*next` is the path to go on by. */
static int walk(const struct shadow *shadow, const char *path, bool follow, struct place *place,
                char **next)
{
    const char *rest = begin(shadow, path, place);
    for (const char *name; *(name = rest + strspn(rest, "/"));) {
        if (!S_ISDIR(place->status.st_mode))
            return place->status.st_mode ? -ENOTDIR : -ENOENT;
        size_t size = strcspn(name, "/");
        rest = name + size;
        if (size == 1 && name[0] == '.')
            continue;
        if (size == 2 && name[0] == '.' && name[1] == '.') {
            AUTO_FREE char *parent = path_parent(place->path);
            *next = alloc_format("%s%s", parent, rest);
            return 0;
        }
        int code = descend(shadow, place, name, size);
        if (code)
            return code;
        if (S_ISLNK(place->status.st_mode) && (follow || *rest)) {
            *next = through_link(place, rest);
            return *next ? 0 : -ENOENT;
        }
    }
    place->must_be_directory = *rest;
    return *rest && place->status.st_mode && !S_ISDIR(place->status.st_mode) ? -ENOTDIR : 0;
}

int shadow_find(const struct shadow *shadow, const char *path, bool follow, struct place *place)
{
    AUTO_FREE char *current = alloc_format("%s", path);
    for (int links = 0; links <= LINK_LIMIT; links += S_ISLNK(place->status.st_mode)) {
        char *next = NULL;
        int code = walk(shadow, current, follow, place, &next);
        if (!next)
            return code;
        free(current);
        current = next;
    }
    return -ELOOP;
}
