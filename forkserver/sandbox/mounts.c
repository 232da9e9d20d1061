#include "forkserver/sandbox/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

#include "forkserver/sandbox/overlay.h"
#include "forkserver/sandbox/target.h"
#include "util/alloc.h"
#include "util/file.h"

#define HOME_PATH "/tmp/slime-pt-run"

/* Add the directory that `word` names, or else the nearest one above it. */
static void add_named(path_list *directories, const char *word)
{
    char *path = path_resolve(word);
    for (struct stat status; path[1] && (stat(path, &status) || !S_ISDIR(status.st_mode));) {
        AUTO_FREE char *below = path;
        path = path_parent(below);
    }
    if (path[1])
        array_push(directories, path);
    else
        free(path);
}

/* Whether an overlay on `above` lets the target write in `path`. The kernel must be able to copy
 * up the directories between them, so they must have the ids that the namespace has. */
static bool is_covered(const char *path, const char *above)
{
    if (!above[1] || !path_within(path, above))
        return strcmp(path, above) == 0;
    struct stat top, status;
    if (stat(above, &top))
        return false;
    if (strcmp(path, above) == 0)
        return true;
    AUTO_FREE char *parent = path_parent(path);
    return stat(path, &status) == 0 && status.st_dev == top.st_dev &&
           (!geteuid() || (status.st_uid == geteuid() && status.st_gid == getegid())) &&
           is_covered(parent, above);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Where daemons keep their pid files, sockets, logs and data. */
static void add_daemons_places(path_list *directories)
{
    static const char *const places[] = {"/run",       "/var/log",   "/var/lib",
                                         "/var/cache", "/var/spool", "/var/www",
                                         "/srv",       "/opt",       "/usr/local"};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (access(places[i], F_OK) == 0)
            add_named(directories, places[i]);
}

path_list mounts_find_writable(const struct plan *plan)
{
    path_list wanted = plan_usual_directories(plan), chosen = {0};
    for (size_t i = 1; i < plan->arguments.count; i++) {
        const char *path = plan_argument_path(plan->arguments.items[i]);
        if (path)
            add_named(&wanted, path);
    }
    if (plan->request.serves)
        add_daemons_places(&wanted);
    array_each (file, &plan->stand_ins)
        add_named(&wanted, path_parent(file->path));
    array_each (link, &plan->stand_in_links)
        add_named(&wanted, path_parent(link->path));
    if (plan->input_file && strrchr(plan->input_file, '/') == plan->input_file)
        array_push(&wanted, "/");
    else if (plan->input_file)
        add_named(&wanted, plan->input_file);
    qsort(wanted.items, wanted.count, sizeof *wanted.items, compare_paths);
    array_each (path, &wanted) {
        /* The input needs a place in /tmp, whatever the real one allows. */
        bool skip = path_is_kernels(*path) || (access(*path, W_OK) && strcmp(*path, "/tmp") != 0);
        /* An ordinary user's working directory may hold files to adopt. */
        bool alone = geteuid() && strcmp(*path, plan->directory) == 0;
        array_each (above, &chosen)
            skip |= alone ? strcmp(*path, *above) == 0 : is_covered(*path, *above);
        if (!skip)
            array_push(&chosen, *path);
    }
    array_free(&wanted);
    return chosen;
}

/* A read-only mount does not stop writes to a device, so only the harmless ones can be opened. */
static int freeze(struct error *error)
{
    struct mount_attr frozen = {
        .attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV,
        .propagation = MS_PRIVATE,
    };
    if (mount_setattr(AT_FDCWD, "/", AT_RECURSIVE, &frozen, sizeof frozen))
        return error_system(error, "cannot make the mounts read-only");
    struct mount_attr usable = {.attr_clr = MOUNT_ATTR_NODEV};
    for (const char *const *device = target_devices; *device; device++)
        if (access(*device, F_OK) == 0 &&
            (mount(*device, *device, NULL, MS_BIND, NULL) ||
             mount_setattr(AT_FDCWD, *device, 0, &usable, sizeof usable)))
            return error_system(error, "cannot mount %s", *device);
    return 0;
}

/* Message queues are files to Landlock, and a rule for them needs a mount. The store hides it. */
static void mount_message_queues(struct view *view)
{
    if (mount("mqueue", "/proc", "mqueue", 0, NULL) == 0)
        array_push(&view->writable, overlay_path_of(open("/proc", O_PATH)));
}

/* The store is mounted where the new /proc then hides it. The kernel lets uid 0 change settings
 * in /proc without any capability, so for root that is read-only too. */
static int mount_store_and_proc(struct plan *plan, struct error *error)
{
    AUTO_FREE char *options = alloc_format("size=%zu,nr_inodes=%d,mode=700",
                                           SANDBOX_DISK_LIMIT * 5 / 4, SANDBOX_FILE_LIMIT * 5 / 4);
    if (mount("tmpfs", "/proc", "tmpfs", MS_NOSUID | MS_NODEV, options) ||
        (plan->store = open("/proc", O_RDONLY | O_DIRECTORY)) < 0)
        return error_system(error, "cannot mount a tmpfs");
    unsigned long flags = MS_NOSUID | MS_NODEV | MS_NOEXEC | (geteuid() ? 0 : MS_RDONLY);
    if (mount("proc", "/proc", "proc", flags, NULL))
        return error_system(error, "cannot mount /proc");
    return 0;
}

static int mount_overlays(struct overlays *overlays, const path_list *paths, struct error *error)
{
    /* All are opened first, so that no overlay has another below it. */
    AUTO_FREE int *lower = alloc_zeroed(paths->count, sizeof *lower);
    for (size_t i = 0; i < paths->count; i++)
        lower[i] = open(paths->items[i], O_PATH | O_DIRECTORY);
    int code = 0;
    for (size_t i = 0; i < paths->count && !code; i++)
        code = overlay_mount(overlays, lower[i], paths->items[i], error);
    return code;
}

static int mount_home(struct plan *plan, struct overlays *overlays, struct error *error)
{
    plan->home = plan->stand_in_home = HOME_PATH;
    mkdir(HOME_PATH, 0700);
    int code = overlay_mount_empty(overlays, HOME_PATH, error);
    if (code)
        return code;
    AUTO_FREE char *input = alloc_format("/proc/self/fd/%d/" STORE_INPUT_DIRECTORY, plan->store);
    const char *place = HOME_PATH "/" STORE_INPUT_DIRECTORY;
    if (mkdir(input, 0700) || mkdir(place, 0700) || mount(input, place, NULL, MS_BIND, NULL))
        return error_system(error, "cannot mount the input's directory");
    return 0;
}

int mounts_build(struct plan *plan, const path_list *writable, struct view *view,
                 struct error *error)
{
    *view = (struct view){0};
    int code = freeze(error);
    if (code)
        return code;
    mount_message_queues(view);
    if ((code = mount_store_and_proc(plan, error)))
        return code;
    struct overlays overlays = {.store = plan->store, .allowance = COPY_ALLOWANCE};
    if ((code = mount_overlays(&overlays, writable, error)))
        return code;
    if (plan->output_directory &&
        (code = overlay_mount_empty(&overlays, plan->output_directory, error)))
        return code;
    if ((code = mount_home(plan, &overlays, error)))
        return code;
    view->has_real_directories = overlays.has_real_directories;
    array_each (path, writable)
        array_push(&view->writable, *path);
    if (plan->output_directory)
        array_push(&view->writable, plan->output_directory);
    array_push(&view->writable, "/proc");
    /* Where we may not walk to the working directory, we are still in it, read-only. */
    if (chdir(plan->directory) && errno != EACCES)
        return error_system(error, "cannot enter %s", plan->directory);
    return 0;
}
