#include "forkserver/file_route.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "forkserver/sandbox/tree.h"
#include "forkserver/tracee.h"
#include "util/alloc.h"
#include "util/clock.h"
#include "util/file.h"

#define ERRORS_SIZE (16 * MIB)

/* Beside the bits of enum file_use: any call that names the input has this one. */
#define USE_TOUCHES 0x100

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

static struct stat input_of(const struct launch *launch)
{
    AUTO_FREE char *path = alloc_format("/proc/%d/root%s", launch->pid, launch->input_path);
    struct stat status = {0};
    stat(path, &status);
    return status;
}

/* What the system call of this stop does with the input. */
static unsigned use_of(const struct stat *input, const struct tracee_stop *stop)
{
    const struct call *call = &stop->call;
    const struct syscall_row *row = syscall_row(call->number);
    struct file_arguments file = row->files[0];
    if ((!file.descriptor && !file.path) ||
        (call->number == SYS_mmap && call->argument[3] & MAP_ANONYMOUS))
        return 0;
    struct stat status =
        tracee_file(stop->tracee->tid, (int)syscall_argument(call, file.descriptor, AT_FDCWD),
                    (uint64_t)syscall_argument(call, file.path, 0));
    bool same = status.st_ino && status.st_ino == input->st_ino && status.st_dev == input->st_dev;
    return same ? USE_TOUCHES | row->use : 0;
}

static void watch_begin(struct watch *watch, const struct launch *launch,
                        const struct snapshot_search *search)
{
    *watch = (struct watch){
        .input = input_of(launch), .sample = search->sample, .timeout_ns = search->timeout_ns};
    tracees_begin(&watch->tracees, launch, search->stop, &watch->stop);
}

static void watch_end(struct watch *watch)
{
    tracees_end(&watch->tracees);
    array_each (image, &watch->images)
        free(image->path);
    array_free(&watch->images);
}

/* Note the image that the present stop has started. */
static void add_image(struct watch *watch)
{
    struct tracee *tracee = watch->stop.tracee;
    tracee->image = watch->images.count;
    array_push(&watch->images, (struct image){tracee_program(tracee->tid), tracee->tid});
    watch->tracees.deadline = clock_ns() + START_SECONDS * NS_PER_SECOND + watch->timeout_ns;
}

static size_t occurrence_of(const struct watch *watch, const struct image *image)
{
    size_t count = 0;
    for (const struct image *earlier = watch->images.items; earlier < image; earlier++)
        count += !strcmp(earlier->path, image->path);
    return count;
}

/* Whether the image has a child to wait for, or one of its forks is still running that image. */
static bool has_children(const struct watch *watch, size_t image)
{
    array_each (tracee, &watch->tracees.all)
        if (!tracee->early && tracee->image == image &&
            !tracee_is_thread_of(watch->images.items[image].pid, tracee->tid))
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
    if (use & USE_READS && !(image->uses & USE_READS))
        watch->tracees.deadline = clock_ns() + MIN(watch->timeout_ns, NS_PER_SECOND);
    image->uses |= use;
}

static ino_t pipe_of(pid_t tid, int fd)
{
    struct stat status = tracee_descriptor(tid, fd);
    return S_ISFIFO(status.st_mode) ? status.st_ino : 0;
}

/* Notice `cat FILE | program`. */
static void note_pipes(struct watch *watch)
{
    const struct tracee_stop *stop = &watch->stop;
    struct image *image = &watch->images.items[stop->tracee->image];
    pid_t tid = stop->tracee->tid;
    if ((stop->call.number == SYS_read || stop->call.number == SYS_readv) &&
        !stop->call.argument[0])
        image->pipe_read = pipe_of(tid, STDIN_FILENO);
    uint8_t written[4 * KIB] = {0};
    size_t size = MIN(watch->sample.size, sizeof written);
    bool writes = stop->call.number == SYS_write && stop->call.argument[0] == STDOUT_FILENO;
    if (writes && image->uses & USE_READS && (size_t)stop->call.argument[2] >= size)
        tracee_read(tid, stop->call.argument[1], written, size);
    if (writes ? image->uses & USE_READS && !memcmp(written, watch->sample.data, size)
               : (stop->call.number == SYS_splice || stop->call.number == SYS_sendfile) &&
                     use_of(&watch->input, stop))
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
    return image->uses & USE_READS ? 2 : image->uses & USE_OPENS && image->uses & USE_MEASURES;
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

static int find_point(struct snapshot_point *point, const struct snapshot_search *search,
                      struct error *error)
{
    struct target quiet = *search->target;
    quiet.show_output = false;
    struct launch launch;
    /* Of a fixed size, so that a target with no end of output cannot fill the memory. */
    AUTO_CLOSE int errors = memfd_create("stderr", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (ftruncate(errors, ERRORS_SIZE) || fcntl(errors, F_ADD_SEALS, F_SEAL_GROW))
        return error_system(error, "cannot create a file in memory");
    int code = launch_start_capturing(&launch, &quiet, search->sample, errors, error);
    if (code)
        return code;
    struct watch watch;
    watch_begin(&watch, &launch, search);
    for (; !code; code = tracees_next(&watch.tracees, &watch.stop)) {
        unsigned use;
        watch.stop.tracee->syscalls = true;
        if (watch.stop.event == TRACEE_EXEC)
            add_image(&watch);
        else if ((use = use_of(&watch.input, &watch.stop)))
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
        *point = (struct snapshot_point){&file_route, "", occurrence_of(&watch, reader),
                                         reader->at_fork, next};
        snprintf(point->image, sizeof point->image, "%s", reader->path);
        code = 0;
    } else {
        code = explain_no_reader(&watch, search->target, code, errors, error);
    }
    watch_end(&watch);
    launch_stop(&launch);
    return code;
}

static bool takes_input(const struct snapshot_point *point, const struct launch *launch,
                        const struct tracee_stop *stop)
{
    struct stat input =
        point->piped ? tracee_descriptor(stop->tracee->tid, STDIN_FILENO) : input_of(launch);
    return use_of(&input, stop);
}

const struct route file_route = {ROUTE_FILE, launch_start_capturing, find_point, takes_input};
