#include "forkserver/readers.h"

#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "forkserver/procfs.h"
#include "forkserver/tracee.h"
#include "util/alloc.h"

/* So many bytes of the sample stand for all of it. */
#define MARK_SIZE 64

bool file_ids_have(const file_ids *files, struct file_id file)
{
    array_each (known, files)
        if (known->inode == file.inode && known->device == file.device)
            return true;
    return false;
}

bool file_ids_meet(const file_ids *some, const file_ids *others)
{
    array_each (file, some)
        if (file_ids_have(others, *file))
            return true;
    return false;
}

static struct file_id id_of(const struct stat *file)
{
    if (S_ISSOCK(file->st_mode))
        return (struct file_id){file->st_dev, 1};
    bool holds_data = S_ISFIFO(file->st_mode) || S_ISREG(file->st_mode);
    return holds_data ? (struct file_id){file->st_dev, file->st_ino} : (struct file_id){0};
}

static void add_file(file_ids *files, struct stat file)
{
    struct file_id id = id_of(&file);
    if (id.inode && !file_ids_have(files, id))
        array_push(files, id);
}

static struct file_id pipe_of(pid_t tid, int fd)
{
    struct stat file = tracee_descriptor(tid, fd);
    return S_ISFIFO(file.st_mode) ? id_of(&file) : (struct file_id){0};
}

bool readers_names_file(const struct call *call)
{
    struct file_arguments file = syscall_row(call->number)->files[0];
    bool anonymous = call->number == SYS_mmap && call->argument[3] & MAP_ANONYMOUS;
    return (file.descriptor || file.path) && !anonymous;
}

static int descriptor_of(const struct call *call)
{
    return (int)syscall_argument(call, syscall_row(call->number)->files[0].descriptor, AT_FDCWD);
}

static uint64_t path_of(const struct call *call)
{
    return (uint64_t)syscall_argument(call, syscall_row(call->number)->files[0].path, 0);
}

static struct stat file_of(const struct tracee_stop *stop)
{
    return tracee_file(stop->tracee->tid, descriptor_of(&stop->call), path_of(&stop->call));
}

static bool is_same(const struct stat *file, const struct stat *input)
{
    return file->st_ino && file->st_ino == input->st_ino && file->st_dev == input->st_dev;
}

/* A link to the input is another name for it, as one from link() or rename() is. */
static bool links_to(const struct stat *input, const struct tracee_stop *stop)
{
    const struct call *call = &stop->call;
    if (call->number != SYS_symlink && call->number != SYS_symlinkat)
        return false;
    struct stat file = tracee_file(stop->tracee->tid, AT_FDCWD, (uint64_t)call->argument[0]);
    return is_same(&file, input);
}

bool readers_touches(const struct stat *input, const struct tracee_stop *stop)
{
    if (!readers_names_file(&stop->call))
        return false;
    struct stat file = file_of(stop);
    return is_same(&file, input) || links_to(input, stop);
}

/* Leave out what a shell drops or splits words at. Returns the new size. */
static size_t squeeze(char *text, size_t size)
{
    size_t kept = 0;
    for (size_t i = 0; i < size; i++)
        if (text[i] && !isspace((unsigned char)text[i]))
            text[kept++] = text[i];
    return kept;
}

/* Whether `prefix` and then the sample are somewhere in `text`, which is changed. */
static bool holds_sample(const struct readers *readers, const char *prefix, char *text, size_t size)
{
    char mark[MARK_SIZE];
    size_t taken = MIN(readers->sample.size, sizeof mark - strlen(prefix));
    memcpy(stpcpy(mark, prefix), readers->sample.data, taken);
    size_t length = squeeze(mark, strlen(prefix) + taken);
    return memmem(text, squeeze(text, size), mark, length);
}

static bool is_given_sample(const struct readers *readers, const struct stage *stage)
{
    size_t size;
    AUTO_FREE char *environment = procfs_read(stage->pid, "environ", &size);
    AUTO_FREE char *words = alloc_copy(stage->arguments.data, stage->arguments.size);
    size_t name = strlen(words);
    return holds_sample(readers, "=", environment, size) ||
           holds_sample(readers, "", words + name, stage->arguments.size - name);
}

static void note_exec(struct readers *readers, size_t index)
{
    const struct stage *stage = &readers->lineage.stages.items[index];
    struct reader *reader = &readers->all.items[index];
    reader->stdin_pipe = pipe_of(stage->pid, STDIN_FILENO);
    reader->stdout_pipe = pipe_of(stage->pid, STDOUT_FILENO);
    add_file(&reader->outputs, tracee_descriptor(stage->pid, STDOUT_FILENO));
    add_file(&reader->outputs, tracee_descriptor(stage->pid, STDERR_FILENO));
    reader->given_sample = readers->has_read && is_given_sample(readers, stage);
}

static void note_first(struct readers *readers, size_t *time)
{
    if (*time != NEVER)
        return;
    *time = readers->lineage.now;
    lineage_look(&readers->lineage);
}

static void note_touch(struct readers *readers, struct reader *reader, const struct call *call)
{
    const struct syscall_row *row = syscall_row(call->number);
    bool gives_name = row->files[0].change == CHANGE_CREATES || row->files[1].path;
    note_first(readers, &reader->touched);
    if (row->use & USE_MEASURES)
        note_first(readers, &reader->measured);
    if (row->use & USE_READS || gives_name)
        note_first(readers, &reader->took);
    reader->opens |= (row->use & USE_OPENS) != 0;
    reader->reads |= (row->use & USE_READS) != 0;
    readers->has_read |= reader->reads;
}

/* Whether the call asks about a file that another program may have made. */
static bool looks_around(const struct tracee_stop *stop)
{
    static const char *const system[] = {"/usr/*", "/bin/*",  "/sbin/*", "/lib*",
                                         "/etc/*", "/proc/*", "/dev/*",  "/nix/*"};
    const struct call *call = &stop->call;
    if (call->number == SYS_getdents || call->number == SYS_getdents64)
        return true;
    if (syscall_row(call->number)->effect != EFFECT_LOOKS || !path_of(call))
        return false;
    AUTO_FREE char *path = tracee_path(stop->tracee->tid, descriptor_of(call), path_of(call));
    if (!path || wrapper_has_name(basename(path)))
        return false;
    for (size_t i = 0; i < COUNT_OF(system); i++)
        if (!fnmatch(system[i], path, 0))
            return false;
    return true;
}

/* The descriptor to which the call writes, or -1. */
static int destination_of(const struct call *call)
{
    switch (call->number) {
    case SYS_write:
    case SYS_writev:
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_pwritev2:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendfile:
        return (int)call->argument[0];
    case SYS_splice:
    case SYS_copy_file_range:
        return (int)call->argument[2];
    default:
        return -1;
    }
}

static bool writes_sample(const struct readers *readers, const struct tracee_stop *stop)
{
    const struct call *call = &stop->call;
    char text[MARK_SIZE];
    size_t size = MIN((size_t)call->argument[2], sizeof text);
    return call->number == SYS_write && call->argument[0] != STDERR_FILENO &&
           tracee_read(stop->tracee->tid, (uint64_t)call->argument[1], text, size) &&
           holds_sample(readers, "", text, size);
}

static void note_call(struct readers *readers, struct reader *reader, const struct stage *stage,
                      const struct tracee_stop *stop)
{
    const struct call *call = &stop->call;
    struct stat file = file_of(stop);
    bool is_input = is_same(&file, &readers->input) || links_to(&readers->input, stop);
    bool is_stdin = descriptor_of(call) == STDIN_FILENO;
    bool reads = syscall_row(call->number)->use & USE_READS || call->number == SYS_recvfrom ||
                 call->number == SYS_recvmsg;
    if (is_input)
        note_touch(readers, reader, call);
    else if (stage->kind == WRAPPER_SHELL && looks_around(stop))
        reader->looked_around = readers->lineage.now;
    if (is_stdin)
        note_first(readers, &reader->touched_stdin);
    if (reads)
        add_file(&reader->read, file);
    if (reads && (is_stdin || S_ISREG(file.st_mode)))
        add_file(&reader->scripts, file);

    int destination = destination_of(call);
    if (destination < 0)
        return;
    add_file(&reader->written, tracee_descriptor(stop->tracee->tid, destination));
    if (readers->has_read && !reader->wrote_sample)
        reader->wrote_sample = (is_input && reads) || writes_sample(readers, stop);
}

void readers_note(struct readers *readers, const struct tracee_stop *stop)
{
    size_t index = lineage_note(&readers->lineage, stop);
    while (readers->all.count < readers->lineage.stages.count)
        array_push(&readers->all, (struct reader){NEVER, NEVER, NEVER, .touched_stdin = NEVER});
    if (stop->event == TRACEE_EXEC)
        note_exec(readers, index);
    else if (stop->event == TRACEE_SYSCALL && readers_names_file(&stop->call))
        note_call(readers, &readers->all.items[index], &readers->lineage.stages.items[index], stop);
}

void readers_free(struct readers *readers)
{
    array_each (reader, &readers->all) {
        array_free(&reader->outputs);
        array_free(&reader->read);
        array_free(&reader->written);
        array_free(&reader->scripts);
    }
    array_free(&readers->all);
    lineage_free(&readers->lineage);
}
