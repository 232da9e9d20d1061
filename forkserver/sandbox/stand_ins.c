#include "forkserver/sandbox/stand_ins.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

#include "props/pins.h"
#include "util/alloc.h"
#include "util/file.h"
#include "util/file_copy.h"

/* How many entries of one directory are linked. */
#define LINK_LIMIT 2048

static void link_entries(const char *directory, int copy)
{
    DIR *entries = opendir(directory);
    if (!entries)
        return;
    const struct dirent *entry;
    for (int i = 0; i < LINK_LIMIT && (entry = readdir(entries)); i++) {
        AUTO_FREE char *real = alloc_format("%s/%s", directory[1] ? directory : "", entry->d_name);
        if (symlinkat(real, copy, entry->d_name))
            continue; /* it is there already */
    }
    closedir(entries);
}

/* Open the tree's directory for `path`, making it in place of any link. No link is followed, since
 * that would lead to the user's files. Returns a descriptor, or -1. */
static int open_directory(const char *root, const char *path, bool with_links)
{
    AUTO_FREE char *parent = path_parent(path);
    AUTO_CLOSE int above = path[1] ? open_directory(root, parent, with_links) : -1;
    const char *name = path[1] ? basename(path) : root;
    unlinkat(above, name, 0);
    bool is_new = mkdirat(above, name, 0700) == 0;
    int directory = openat(above, name, O_PATH | O_DIRECTORY | O_NOFOLLOW);
    if (is_new && with_links)
        link_entries(path, directory);
    return directory;
}

/* Returns the tree's directory for the file `path`, with that name free in it. */
static int make_room(const char *root, const char *path, bool with_links)
{
    AUTO_FREE char *parent = path_parent(path);
    int directory = open_directory(root, parent, with_links);
    unlinkat(directory, basename(path), 0);
    return directory;
}

static int build_tree(const struct plan *plan, const char *root, bool with_links,
                      struct error *error)
{
    array_each (file, &plan->stand_ins) {
        AUTO_CLOSE int directory = make_room(root, file->path, with_links);
        AUTO_CLOSE int copy =
            openat(directory, basename(file->path), O_WRONLY | O_CREAT | O_EXCL, 0600);
        struct stat status;
        if (copy < 0 || fstat(file->fd, &status) || file_copy(file->fd, copy, &status))
            return error_system(error, "cannot copy the earlier build of %s", file->path);
    }
    array_each (link, &plan->stand_in_links) {
        AUTO_CLOSE int directory = make_room(root, link->path, with_links);
        AUTO_FREE char *copy = alloc_format("%s%s", root, link->destination);
        if (symlinkat(copy, directory, basename(link->path)))
            return error_system(error, "cannot copy the link %s", link->path);
    }
    return 0;
}

/* Inside the namespaces, this changes an overlay or nothing. */
static void make_room_in_place(const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    file_make_directories(parent, &(struct error){0});
    unlink(path);
}

/* The mount point is a new file of the overlay's, which a further rebuild does not remove. */
static bool mount_in_place(const char *root, const char *path)
{
    AUTO_FREE char *copy = alloc_format("%s%s", root, path);
    make_room_in_place(path);
    mknod(path, S_IFREG | 0600, 0);
    return mount(copy, path, NULL, MS_BIND, NULL) == 0;
}

static bool link_in_place(const struct stand_in_link *link)
{
    make_room_in_place(link->path);
    AUTO_FREE char *present = path_resolve(link->path);
    return strcmp(present, link->destination) == 0 || symlink(link->destination, link->path) == 0;
}

/* The copies get a tmpfs of their own, so that they do not count against the disk limit. */
void stand_ins_mount(struct plan *plan)
{
    AUTO_FREE char *root = alloc_format("%s/stand-ins", plan->home);
    if (!plan->stand_ins.count || mkdir(root, 0700) ||
        mount("tmpfs", root, "tmpfs", MS_NOSUID | MS_NODEV, NULL))
        return;
    bool in_place = !build_tree(plan, root, false, &(struct error){0});
    array_each (file, &plan->stand_ins)
        in_place = in_place && mount_in_place(root, file->path);
    array_each (link, &plan->stand_in_links)
        in_place = in_place && link_in_place(link);
    umount2(root, MNT_DETACH);
    plan->stand_ins_mounted = in_place;
}

int stand_ins_place(struct plan *plan, struct error *error)
{
    if (!plan->stand_ins.count)
        return 0;
    AUTO_FREE char *root = alloc_format("%s/" PINS_TREE_NAME, plan->stand_in_home);
    bool in_place = plan->stand_ins_mounted;
    snprintf(plan->reply.stand_in_root, PATH_MAX, "%s", in_place ? "" : root);
    AUTO_FREE char *program = path_resolve(plan->program);
    if (plan->program_stand_in && !(in_place && strcmp(program, plan->program_stand_in) == 0))
        plan->program = alloc_format("%s%s", plan->reply.stand_in_root, plan->program_stand_in);
    return in_place ? 0 : build_tree(plan, root, true, error);
}
