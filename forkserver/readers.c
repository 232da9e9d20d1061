#include "forkserver/readers.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "forkserver/sandbox/tree.h"
#include "forkserver/tracee.h"
#include "forkserver/wrappers.h"
#include "util/alloc.h"

/* Beside the bits of enum file_use: any call that names the input has this one. */
#define USE_TOUCHES 0x100

struct file_id {
    dev_t device;
    ino_t inode;
};

/* A program, from the moment at which a process starts it. */
struct image {
    char *path;
    pid_t pid;
    size_t starter; /* the image that started it; the first is its own */
    unsigned uses;
    size_t read_order; /* from 1 on, among those that read the input */
    bool at_fork;
    ino_t pipe_read;   /* the last pipe that it has read */
    bool reads_stdin;  /* which was its standard input */
    ino_t pipe_filled; /* its standard output, if that is a pipe and gets the input unchanged */
    struct file_id product; /* the pipe or file that it has last written, or its standard output */
    size_t written;         /* bytes, other than to standard error */
};

bool readers_names_file(const struct call *call)
{
    struct file_arguments file = syscall_row(call->number)->files[0];
    bool anonymous = call->number == SYS_mmap && call->argument[3] & MAP_ANONYMOUS;
    return (file.descriptor || file.path) && !anonymous;
}

/* What the system call of this stop does with the input. */
static unsigned use_of(const struct stat *input, const struct tracee_stop *stop)
{
    const struct call *call = &stop->call;
    const struct syscall_row *row = syscall_row(call->number);
    struct file_arguments file = row->files[0];
    if (!readers_names_file(call))
        return 0;
    struct stat status =
        tracee_file(stop->tracee->tid, (int)syscall_argument(call, file.descriptor, AT_FDCWD),
                    (uint64_t)syscall_argument(call, file.path, 0));
    bool same = status.st_ino && status.st_ino == input->st_ino && status.st_dev == input->st_dev;
    return same ? USE_TOUCHES | row->use : 0;
}

bool readers_touches(const struct stat *input, const struct tracee_stop *stop)
{
    return use_of(input, stop);
}

/* Whether the image has a child to wait for, or one of its forks is still running that image. */
static bool has_children(const struct image *image, size_t index, const struct tracees *tracees)
{
    array_each (tracee, &tracees->all)
        if (!tracee->early && tracee->image == index &&
            !tracee_is_thread_of(image->pid, tracee->tid))
            return true;
    struct tree tree = {0};
    tree_read(&tree, image->pid);
    bool found = tree.processes.count > 0;
    tree_free(&tree);
    return found;
}

static void note_use(struct readers *readers, const struct tracees *tracees, size_t index,
                     unsigned use)
{
    struct image *image = &readers->images.items[index];
    if (!image->uses)
        image->at_fork = has_children(image, index, tracees);
    if (use & USE_READS && !image->read_order)
        image->read_order = ++readers->reads;
    image->uses |= use;
    readers->touched = true;
}

static ino_t pipe_of(pid_t tid, int fd)
{
    struct stat status = tracee_descriptor(tid, fd);
    return S_ISFIFO(status.st_mode) ? status.st_ino : 0;
}

/* Whether a reader of the input copies it to standard output with this call. */
static bool passes_input_on(const struct readers *readers, const struct tracee_stop *stop)
{
    const struct call *call = &stop->call;
    if (call->number == SYS_splice || call->number == SYS_sendfile)
        return use_of(&readers->input, stop);
    uint8_t written[4 * KIB];
    size_t size = MIN(readers->sample.size, sizeof written);
    return call->number == SYS_write && call->argument[0] == STDOUT_FILENO &&
           (size_t)call->argument[2] >= size &&
           tracee_read(stop->tracee->tid, (uint64_t)call->argument[1], written, size) &&
           !memcmp(written, readers->sample.data, size);
}

/* Notice `cat FILE | program`, and popen("cat FILE"). */
static void note_pipes(struct readers *readers, struct image *image, const struct tracee_stop *stop)
{
    pid_t tid = stop->tracee->tid;
    int fd = (int)stop->call.argument[0];
    ino_t pipe =
        stop->call.number == SYS_read || stop->call.number == SYS_readv ? pipe_of(tid, fd) : 0;
    if (pipe && !image->reads_stdin) {
        image->pipe_read = pipe;
        image->reads_stdin = fd == STDIN_FILENO;
    }
    if (image->read_order && passes_input_on(readers, stop))
        image->pipe_filled = pipe_of(tid, STDOUT_FILENO);
}

/* Zero unless it is a pipe or a regular file. */
static struct file_id id_of(pid_t tid, int fd)
{
    struct stat status = tracee_descriptor(tid, fd);
    bool holds_data = S_ISFIFO(status.st_mode) || S_ISREG(status.st_mode);
    return holds_data ? (struct file_id){status.st_dev, status.st_ino} : (struct file_id){0};
}

static bool is_consumed(const struct readers *readers, struct file_id file)
{
    array_each (read, &readers->consumed)
        if (read->inode == file.inode && read->device == file.device)
            return true;
    return false;
}

/* Notice popen("gzip -dc FILE"), and the same by way of a temporary file. */
static void note_products(struct readers *readers, struct image *image, bool in_first_process,
                          const struct tracee_stop *stop)
{
    const struct call *call = &stop->call;
    int fd = (int)call->argument[0];
    if (call->number == SYS_write && fd != STDERR_FILENO) {
        image->product = id_of(stop->tracee->tid, fd);
        image->written += (size_t)call->argument[2];
    } else if (in_first_process && (call->number == SYS_read || call->number == SYS_readv)) {
        struct file_id file = id_of(stop->tracee->tid, fd);
        if (file.inode && !is_consumed(readers, file))
            array_push(&readers->consumed, file);
    }
}

void readers_note(struct readers *readers, const struct tracees *tracees,
                  const struct tracee_stop *stop)
{
    struct tracee *tracee = stop->tracee;
    if (stop->event == TRACEE_EXEC) {
        array_push(&readers->images,
                   (struct image){tracee_program(tracee->tid), tracee->tid, tracee->image});
        tracee->image = readers->images.count - 1;
        readers->images.items[tracee->image].product = id_of(tracee->tid, STDOUT_FILENO);
        if (tracee->tid == tracees->launch->pid && !readers->touched)
            readers->first = tracee->image;
        return;
    }
    unsigned use = use_of(&readers->input, stop);
    if (use)
        note_use(readers, tracees, tracee->image, use);
    struct image *image = &readers->images.items[tracee->image];
    note_pipes(readers, image, stop);
    note_products(readers, image, image->pid == tracees->launch->pid, stop);
}

void readers_free(struct readers *readers)
{
    array_each (image, &readers->images)
        free(image->path);
    array_free(&readers->images);
    array_free(&readers->consumed);
}

/* An image that only opens the input and looks at its size may read another sample. */
static const struct image *last_reader(const struct readers *readers)
{
    const struct image *best = NULL;
    array_each (image, &readers->images) {
        bool may_read =
            image->read_order || (image->uses & USE_OPENS && image->uses & USE_MEASURES);
        if (may_read && (!best || image->read_order >= best->read_order))
            best = image;
    }
    return best;
}

static const struct image *pipe_reader(const struct readers *readers, const struct image *writer)
{
    array_each (image, &readers->images)
        if (writer->pipe_filled && image->pipe_read == writer->pipe_filled)
            return image;
    return NULL;
}

static bool descends_from(const struct readers *readers, const struct image *image,
                          const struct image *ancestor)
{
    while (image > ancestor)
        image = &readers->images.items[image->starter];
    return image == ancestor;
}

/* Whether a program that `ancestor` has started reads the input too. */
static bool has_helper(const struct readers *readers, const struct image *ancestor)
{
    array_each (image, &readers->images)
        if (image != ancestor && image->read_order && descends_from(readers, image, ancestor))
            return true;
    return false;
}

/* Whether the first program works on what `reader` makes, and does not just pass it on. */
static bool feeds_first(const struct readers *readers, const struct image *reader)
{
    const struct image *first = &readers->images.items[readers->first];
    bool relayed = reader->written && reader->written == first->written;
    return is_consumed(readers, reader->product) && !relayed;
}

static void name_image(const struct readers *readers, const struct image *image,
                       struct snapshot_point *point)
{
    snprintf(point->image, sizeof point->image, "%s", image->path);
    for (const struct image *earlier = readers->images.items; earlier < image; earlier++)
        point->occurrence += !strcmp(earlier->path, image->path);
}

bool readers_choose(const struct readers *readers, enum snapshot_choice choice,
                    struct snapshot_point *point)
{
    const struct image *reader = last_reader(readers);
    if (!reader)
        return false;
    const struct image *next = pipe_reader(readers, reader);
    const struct image *first = &readers->images.items[readers->first];
    bool wrapped = first != reader && wrappers_is_one(readers->argv, first->path, reader->path);
    if (choice == SNAPSHOT_FIRST_PROCESS || choice == SNAPSHOT_AT_START) {
        reader = first;
        point->in_wrapper = wrapped;
        point->place = choice == SNAPSHOT_AT_START ? PLACE_START : PLACE_FORK;
    } else {
        if (next && (next->reads_stdin || descends_from(readers, reader, next)))
            reader = next;
        if (!wrapped && feeds_first(readers, reader))
            reader = first;
        bool helped = has_helper(readers, reader);
        point->piped = reader == next && !helped;
        point->place = reader->at_fork || helped ? PLACE_FORK : PLACE_INPUT;
        if (choice == SNAPSHOT_READER_START)
            point->place = PLACE_START;
    }
    name_image(readers, reader, point);
    return true;
}
