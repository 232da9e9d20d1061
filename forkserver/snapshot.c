#include "forkserver/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "forkserver/sandbox/tree.h"
#include "forkserver/self_confinement.h"
#include "forkserver/tracees.h"
#include "util/alloc.h"
#include "util/clock.h"
#include "util/file.h"

#define START_SECONDS 10 /* for each image to get to the input, besides the timeout of a run */
#define ERRORS_SIZE   (16 * MIB)
#define NONE          (-1)

enum use {
    TOUCHES = 1,
    OPENS = 2,
    MEASURES = 4,
    READS = 8,
};

/* The arguments by which a call can refer to the input. */
static const struct reference {
    int16_t number;
    int8_t descriptor, path;
    uint8_t use;
} references[] = {
    {SYS_read, 0, NONE, READS},
    {SYS_pread64, 0, NONE, READS},
    {SYS_readv, 0, NONE, READS},
    {SYS_preadv, 0, NONE, READS},
    {SYS_preadv2, 0, NONE, READS},
    {SYS_mmap, 4, NONE, READS},
    {SYS_sendfile, 1, NONE, READS},
    {SYS_splice, 0, NONE, READS},
    {SYS_copy_file_range, 0, NONE, READS},
    {SYS_fstat, 0, NONE, OPENS | MEASURES},
    {SYS_lseek, 0, NONE, OPENS | MEASURES},
    {SYS_stat, NONE, 0, MEASURES},
    {SYS_lstat, NONE, 0, MEASURES},
    {SYS_newfstatat, 0, 1, MEASURES},
    {SYS_statx, 0, 1, MEASURES},
    {SYS_open, NONE, 0, OPENS},
    {SYS_openat, 0, 1, OPENS},
    {SYS_openat2, 0, 1, OPENS},
    {SYS_access, NONE, 0, TOUCHES},
    {SYS_faccessat, 0, 1, TOUCHES},
    {SYS_faccessat2, 0, 1, TOUCHES},
    {SYS_readlink, NONE, 0, TOUCHES},
    {SYS_readlinkat, 0, 1, TOUCHES},
    {SYS_rename, NONE, 0, TOUCHES},
    {SYS_renameat, 0, 1, TOUCHES},
    {SYS_renameat2, 0, 1, TOUCHES},
    {SYS_link, NONE, 0, TOUCHES},
    {SYS_linkat, 0, 1, TOUCHES},
    {SYS_chmod, NONE, 0, TOUCHES},
    {SYS_ioctl, 0, NONE, TOUCHES},
    {SYS_fcntl, 0, NONE, TOUCHES},
    {SYS_fadvise64, 0, NONE, TOUCHES},
    {SYS_dup, 0, NONE, TOUCHES},
    {SYS_dup2, 0, NONE, TOUCHES},
    {SYS_dup3, 0, NONE, TOUCHES},
};

struct image {
    char *path;
    pid_t pid;
    unsigned uses;
    bool at_fork;
    ino_t pipe_read;   /* its standard input, if that is a pipe and it reads there */
    ino_t pipe_filled; /* its standard output, if that is a pipe and gets the input unchanged */
};

/* One run under observation. */
struct watch {
    struct tracees tracees;
    struct tracee_stop stop;
    struct stat input;
    ARRAY(struct image) images;
    struct bytes sample;
    uint64_t timeout_ns;
};

static void read_memory(pid_t tid, uint64_t address, void *out, size_t size)
{
    process_vm_readv(tid, &(struct iovec){out, size}, 1, &(struct iovec){(void *)address, size}, 1,
                     0);
}

static bool refers_to_input(const struct watch *watch, const struct reference *reference)
{
    const struct tracee_stop *stop = &watch->stop;
    pid_t tid = stop->tracee->tid;
    char name[PATH_MAX];
    memset(name, 0, sizeof name);
    if (reference->path != NONE)
        read_memory(tid, stop->argument[reference->path], name, sizeof name - 1);
    int fd = reference->descriptor == NONE ? AT_FDCWD : (int)stop->argument[reference->descriptor];
    if (stop->number == SYS_mmap && stop->argument[3] & MAP_ANONYMOUS)
        return false;
    AUTO_FREE char *path =
        name[0] == '/'   ? alloc_format("/proc/%d/root%s", tid, name)
        : fd == AT_FDCWD ? alloc_format("/proc/%d/cwd/%s", tid, name)
                         : alloc_format("/proc/%d/fd/%d%s%s", tid, fd, name[0] ? "/" : "", name);
    struct stat status;
    return stat(path, &status) == 0 && status.st_ino == watch->input.st_ino &&
           status.st_dev == watch->input.st_dev;
}

/* What the system call of the present stop does with the input. */
static unsigned use_of(const struct watch *watch)
{
    for (size_t i = 0; i < COUNT_OF(references); i++)
        if ((uint64_t)references[i].number == watch->stop.number)
            return refers_to_input(watch, &references[i]) ? references[i].use : 0;
    return 0;
}

static struct bytes sample_of(const struct snapshot_search *search)
{
    static const uint8_t text[] = "A sample, so that the target has something to read.\n";
    return search->sample.size ? search->sample : (struct bytes){text, sizeof text - 1};
}

static void watch_begin(struct watch *watch, const struct launch *launch,
                        const struct snapshot_search *search)
{
    *watch = (struct watch){.sample = sample_of(search), .timeout_ns = search->timeout_ns};
    tracees_begin(&watch->tracees, launch, search->stop, &watch->stop);
    AUTO_FREE char *path = alloc_format("/proc/%d/root%s", launch->pid, launch->input_path);
    stat(path, &watch->input);
}

static void watch_end(struct watch *watch)
{
    tracees_end(&watch->tracees);
    array_each (image, &watch->images)
        free(image->path);
    array_free(&watch->images);
}

/* Note the image that the present stop has started. */
static const struct image *add_image(struct watch *watch)
{
    struct tracee *tracee = watch->stop.tracee;
    AUTO_FREE char *link = alloc_format("/proc/%d/exe", tracee->tid);
    char path[PATH_MAX];
    ssize_t length = readlink(link, path, sizeof path - 1);
    tracee->image = watch->images.count;
    array_push(&watch->images,
               (struct image){alloc_copy(path, (size_t)MAX(length, 0)), tracee->tid});
    watch->tracees.deadline = clock_ns() + START_SECONDS * NS_PER_SECOND + watch->timeout_ns;
    return &watch->images.items[tracee->image];
}

static size_t occurrence_of(const struct watch *watch, const struct image *image)
{
    size_t count = 0;
    for (const struct image *earlier = watch->images.items; earlier < image; earlier++)
        count += !strcmp(earlier->path, image->path);
    return count;
}

static bool is_thread_of(pid_t pid, pid_t tid)
{
    return tgkill(pid, tid, 0) == 0;
}

/* Whether the image has a child to wait for, or one of its forks is still running that image. */
static bool has_children(const struct watch *watch, size_t image)
{
    array_each (tracee, &watch->tracees.all)
        if (!tracee->early && tracee->image == image &&
            !is_thread_of(watch->images.items[image].pid, tracee->tid))
            return true;
    struct tree tree = {0};
    tree_read(&tree, watch->images.items[image].pid);
    bool found = tree.processes.count > 0;
    tree_free(&tree);
    return found;
}

static void note_use(struct watch *watch, unsigned use)
{
    size_t index = watch->stop.tracee->image;
    struct image *image = &watch->images.items[index];
    if (!image->uses)
        image->at_fork = has_children(watch, index);
    /* From here on it is only a question of whether another image follows. */
    if (use & READS && !(image->uses & READS))
        watch->tracees.deadline = clock_ns() + MIN(watch->timeout_ns, NS_PER_SECOND);
    image->uses |= use;
}

static struct stat status_of(pid_t tid, int fd)
{
    AUTO_FREE char *path = alloc_format("/proc/%d/fd/%d", tid, fd);
    struct stat status = {0};
    stat(path, &status);
    return status;
}

static ino_t pipe_of(pid_t tid, int fd)
{
    struct stat status = status_of(tid, fd);
    return S_ISFIFO(status.st_mode) ? status.st_ino : 0;
}

/* Notice `cat FILE | program`. */
static void note_pipes(struct watch *watch)
{
    const struct tracee_stop *stop = &watch->stop;
    struct image *image = &watch->images.items[stop->tracee->image];
    pid_t tid = stop->tracee->tid;
    if ((stop->number == SYS_read || stop->number == SYS_readv) && !stop->argument[0])
        image->pipe_read = pipe_of(tid, STDIN_FILENO);
    uint8_t written[4 * KIB] = {0};
    size_t size = MIN(watch->sample.size, sizeof written);
    bool writes = stop->number == SYS_write && stop->argument[0] == STDOUT_FILENO;
    if (writes && image->uses & READS && stop->argument[2] >= size)
        read_memory(tid, stop->argument[1], written, size);
    if (writes ? image->uses & READS && !memcmp(written, watch->sample.data, size)
               : (stop->number == SYS_splice || stop->number == SYS_sendfile) && use_of(watch))
        image->pipe_filled = pipe_of(tid, STDOUT_FILENO);
}

static const struct image *pipe_reader(const struct watch *watch, const struct image *writer)
{
    array_each (image, &watch->images)
        if (writer->pipe_filled && image->pipe_read == writer->pipe_filled)
            return image;
    return NULL;
}

/* An image that opens the input and looks at its size may read another sample. */
static int rank_of(const struct image *image)
{
    return image->uses & READS ? 2 : image->uses & OPENS && image->uses & MEASURES;
}

static const struct image *last_reader(const struct watch *watch)
{
    const struct image *best = NULL;
    array_each (image, &watch->images)
        if (rank_of(image) && (!best || rank_of(image) >= rank_of(best)))
            best = image;
    return best;
}

/* The last line that the target wrote to `errors`, introduced; or nothing. */
static char *last_words(int errors)
{
    char text[300] = "";
    off_t size = lseek(errors, 0, SEEK_CUR);
    off_t wanted = MIN(size, (off_t)sizeof text - 1);
    ssize_t got = pread(errors, text, (size_t)wanted, size - wanted);
    while (got > 0 && strchr(" \r\n", text[got - 1]))
        text[--got] = '\0';
    const char *line = strrchr(text, '\n');
    return got > 0 ? alloc_format(" (it said: %s)", line ? line + 1 : text) : alloc_copy("", 0);
}

static int explain_no_reader(const struct watch *watch, const struct target *target, int ending,
                             int errors, struct error *error)
{
    int status = watch->tracees.status;
    AUTO_FREE char *said = last_words(errors);
    AUTO_FREE char *how =
        ending == -ENOMEM ? alloc_format("it passed a limit on memory, disk or processes first")
        : status < 0      ? alloc_format("it hangs, or needs over %d s to start", START_SECONDS)
        : WIFSIGNALED(status)
            ? alloc_format("it crashed first, with SIG%s", sigabbrev_np(WTERMSIG(status)))
            : alloc_format("it exited with status %d", WEXITSTATUS(status));
    bool named = target->input_file;
    for (const char *const *word = target->argv + 1; *word; word++)
        named |= strstr(*word, "@@") != NULL;
    return error_set(error, -ENODATA, "%s never reads its input: %s%s. %s", target->argv[0], how,
                     said,
                     named ? "Check that the command works by hand, with a file in place of @@ or "
                             "at the path of -f; drop those if it reads standard input"
                           : "The input was on standard input; if the program takes a file, put "
                             "@@ where the file's name goes");
}

int snapshot_find(struct snapshot_point *point, const struct snapshot_search *search,
                  struct error *error)
{
    struct target quiet = *search->target;
    quiet.show_output = false;
    struct launch launch;
    /* Of a fixed size, so that a target with no end of output cannot fill the memory. */
    AUTO_CLOSE int errors = memfd_create("stderr", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (ftruncate(errors, ERRORS_SIZE) || fcntl(errors, F_ADD_SEALS, F_SEAL_GROW))
        return error_system(error, "cannot create a file in memory");
    int code = launch_start_capturing(&launch, &quiet, sample_of(search), errors, error);
    if (code)
        return code;
    struct watch watch;
    watch_begin(&watch, &launch, search);
    for (; !code; code = tracees_next(&watch.tracees, &watch.stop)) {
        unsigned use;
        watch.stop.tracee->syscalls = true;
        if (watch.stop.event == TRACEE_EXEC)
            add_image(&watch);
        else if ((use = use_of(&watch)))
            note_use(&watch, use);
        if (watch.stop.event == TRACEE_SYSCALL)
            note_pipes(&watch);
    }
    const struct image *reader = last_reader(&watch);
    if (code == -EINTR) {
        error_set(error, code, "interrupted");
    } else if (reader) {
        const struct image *next = pipe_reader(&watch, reader);
        reader = next ? next : reader;
        *point = (struct snapshot_point){"", occurrence_of(&watch, reader), reader->at_fork, next};
        snprintf(point->image, sizeof point->image, "%s", reader->path);
        code = 0;
    } else {
        code = explain_no_reader(&watch, search->target, code, errors, error);
    }
    watch_end(&watch);
    launch_stop(&launch);
    return code;
}

/* Whether the present stop's call makes a task that the snapshot must come before. */
static bool spawns(const struct tracee_stop *stop, bool any)
{
    uint64_t flags = stop->number == SYS_clone ? stop->argument[0] : 0;
    if (stop->number == SYS_clone3)
        read_memory(stop->tracee->tid, stop->argument[0], &flags, sizeof flags);
    else if (stop->number != SYS_clone && stop->number != SYS_fork && stop->number != SYS_vfork)
        return false;
    return any || flags & CLONE_THREAD;
}

int snapshot_reach(struct launch *launch, pid_t *pid, const struct snapshot_point *point,
                   const struct snapshot_search *search, struct error *error)
{
    int code = launch_start(launch, search->target, sample_of(search), error);
    if (code)
        return code;
    struct watch watch;
    watch_begin(&watch, launch, search);
    for (*pid = 0; !code; code = tracees_next(&watch.tracees, &watch.stop)) {
        struct tracee *tracee = watch.stop.tracee;
        if (watch.stop.event == TRACEE_EXEC) {
            const struct image *image = add_image(&watch);
            tracee->syscalls = !strcmp(image->path, point->image) &&
                               occurrence_of(&watch, image) == point->occurrence;
            *pid = tracee->syscalls ? tracee->tid : *pid;
            if (tracee->syscalls && point->piped)
                watch.input = status_of(*pid, STDIN_FILENO);
        } else if (tracee->tid == *pid && (use_of(&watch) || spawns(&watch.stop, point->at_fork))) {
            tracees_release_others(&watch.tracees);
            break;
        } else if (confines_itself(watch.stop.number, watch.stop.argument[0])) {
            ptrace(PTRACE_POKEUSER, tracee->tid, offsetof(struct user_regs_struct, orig_rax),
                   SYS_sched_yield); /* which returns 0 */
        }
    }
    watch_end(&watch);
    if (code == -EINTR)
        return error_set(error, code, "interrupted");
    return code ? error_set(error, -ENODATA,
                            "%s read its input in one run and not in the next. Give a command "
                            "that starts the same way every time",
                            point->image)
                : 0;
}
