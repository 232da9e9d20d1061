#include "forkserver/agent/files/journal.h"

#include "forkserver/agent/base/link.h"
#include "forkserver/agent/files/input.h"

#define JOURNAL_SIZE sizeof((struct channel *)0)->journal
#define SEARCH_LIMIT 64

/* What a path held before a call. The path and then the content follow it. */
struct entry {
    uint32_t previous; /* offset in the journal, or 0 */
    bool failed;       /* the call did */
    uint8_t change;    /* an enum file_change */
    uint32_t mode;     /* 0: nothing was there */
    uint32_t path_size, content_size;
    struct timespec times[2];
    char path[];
};

struct journal {
    uint32_t last, used;
};

static char start_directory[PATH_LIMIT] PLACED(large);
static bool moved; /* the working directory may be another */

static struct journal *journal(void)
{
    return (struct journal *)agent.journal;
}

/* The entry at `offset`, or NULL if the journal makes no sense there. */
static struct entry *entry_at(uint32_t offset)
{
    if (!offset || offset > JOURNAL_SIZE - sizeof(struct entry) - PATH_LIMIT)
        return NULL;
    struct entry *entry = (struct entry *)(agent.journal + offset);
    return entry->previous < offset && entry->path_size <= PATH_LIMIT ? entry : NULL;
}

void journal_snapshot(void)
{
    sys(SYS_getcwd, start_directory, sizeof start_directory);
}

/* Spell out the path that a call names; none at all means the directory descriptor itself. */
static bool resolve(char *path, int directory, long address)
{
    char name[PATH_LIMIT];
    name[0] = '\0';
    if (address && !sys_copy_string(name, address, sizeof name))
        return false;
    long length = 0;
    if (name[0] != '/' && directory != AT_FDCWD) {
        char link[32];
        sys_descriptor_path(link, directory);
        length = sys(SYS_readlink, link, path, PATH_LIMIT);
    } else if (name[0] != '/' && (moved || agent.spawned)) {
        length = sys(SYS_getcwd, path, PATH_LIMIT) - 1;
    } else if (name[0] != '/') {
        length = (long)strlen(start_directory);
        memcpy(path, start_directory, (size_t)length);
    }
    size_t name_size = strlen(name) + 1;
    if (length < 0 || (size_t)length + 1 + name_size > PATH_LIMIT)
        return false;
    if (length && name[0])
        path[length++] = '/';
    memcpy(path + length, name, name_size);
    return path[0] == '/';
}

static bool beside_input(const char *path)
{
    size_t length = strlen(ORDERS->input_path);
    while (ORDERS->input_path[length] != '/')
        length--;
    return ORDERS->private_input_directory && !memcmp(path, ORDERS->input_path, length + 1);
}

/* Whether this run created `path` a moment ago. Missing one costs only a needless copy. */
static bool just_created(const char *path, size_t path_size)
{
    const struct entry *entry = entry_at(journal()->last);
    for (int i = 0; entry && i < SEARCH_LIMIT; i++, entry = entry_at(entry->previous))
        if (!entry->mode && !entry->failed && entry->path_size == path_size &&
            !memcmp(entry->path, path, path_size))
            return true;
    return false;
}

static bool read_content(struct entry *entry)
{
    char *content = entry->path + entry->path_size;
    if (S_ISLNK(entry->mode)) {
        long length = sys(SYS_readlink, entry->path, content, entry->content_size - 1);
        content[MAX(length, 0)] = '\0';
        return length > 0;
    }
    long fd = sys(SYS_open, entry->path, O_RDONLY | O_CLOEXEC);
    long got = sys(SYS_read, fd, content, entry->content_size);
    sys(SYS_close, fd);
    return got == entry->content_size;
}

/* Returns the new entry, or NULL if what is there cannot be kept. */
static struct entry *append(const char *path, const struct stat *status, enum file_change change)
{
    size_t path_size = strlen(path) + 1;
    size_t content_size = S_ISREG(status->st_mode)   ? (size_t)status->st_size
                          : S_ISLNK(status->st_mode) ? PATH_LIMIT
                                                     : 0;
    size_t offset = MAX(journal()->used, sizeof(struct journal));
    size_t end = offset + sizeof(struct entry) + path_size + content_size;
    if (end > JOURNAL_SIZE - PATH_LIMIT)
        return NULL;
    struct entry *entry = (struct entry *)(agent.journal + offset);
    *entry = (struct entry){
        .previous = journal()->last,
        .change = change,
        .mode = status->st_mode,
        .path_size = (uint32_t)path_size,
        .content_size = (uint32_t)content_size,
        .times = {status->st_atim, status->st_mtim},
    };
    memcpy(entry->path, path, path_size);
    if (content_size && !read_content(entry))
        return NULL;
    *journal() = (struct journal){(uint32_t)offset, (uint32_t)ROUND_UP(end, 8)};
    return entry;
}

/* Write down what `path` holds, if a call with this change could change it. */
static struct entry *note(const char *path, enum file_change change)
{
    struct stat status = {0};
    long found = sys(SYS_lstat, path, &status);
    /* Even a new name of this kind may lead to an old file. */
    bool is_alias = S_ISLNK(status.st_mode) || (S_ISREG(status.st_mode) && status.st_nlink > 1);
    bool dangling = false;
    if (S_ISLNK(status.st_mode) && change <= CHANGE_ATTRIBUTES)
        dangling = sys(SYS_stat, path, &status) < 0;
    if (input_is(&status)) {
        REPORTS->input_spoiled |= change != CHANGE_CONTENT && change != CHANGE_CREATES;
        return NULL;
    }
    uint32_t mode = status.st_mode;
    bool device = mode && !S_ISREG(mode) && !S_ISLNK(mode) && !S_ISDIR(mode);
    if ((found && found != -ENOENT) || (mode && change == CHANGE_CREATES) ||
        (change == CHANGE_CONTENT && (device || S_ISDIR(mode))) ||
        (!ORDERS->confined && !beside_input(path)))
        return NULL;
    if (mode && !is_alias && just_created(path, strlen(path) + 1)) {
        if (change != CHANGE_RENAMES)
            return NULL;
        /* What takes this name must go before any earlier write is undone by it. */
        status.st_mode = mode = 0;
    }
    bool undoable = !dangling && !device && !(S_ISDIR(mode) && change == CHANGE_RENAMES);
    struct entry *entry = undoable ? append(path, &status, change) : NULL;
    REPORTS->files_suspect |= !entry;
    return entry;
}

static struct entry *note_named(const struct call *call, struct file_arguments file)
{
    char path[PATH_LIMIT];
    int directory = (int)syscall_argument(call, file.descriptor, AT_FDCWD);
    if (!file.change || !resolve(path, directory, syscall_argument(call, file.path, 0)))
        return NULL;
    link_lock();
    struct entry *entry = note(path, file.change);
    link_unlock();
    return entry;
}

long journal_change(const struct call *call, call_maker *make)
{
    const struct syscall_row *row = syscall_row(call->number);
    struct entry *entries[] = {note_named(call, row->files[0]), note_named(call, row->files[1])};
    moved |= call->number == SYS_chdir || call->number == SYS_fchdir;
    long result = make(call);
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        if (entries[i] && result < 0)
            entries[i]->failed = true;
        else if (entries[i] && row->traits & TRAIT_EXTENDED_ATTRIBUTES) /* which no entry holds */
            REPORTS->files_suspect = true;
    }
    return result;
}

static long remove_name(const char *path)
{
    long result = sys(SYS_unlink, path);
    if (result == -EISDIR)
        result = sys(SYS_rmdir, path);
    return result == -ENOENT ? 0 : result;
}

static long rewrite(const struct entry *entry)
{
    sys(SYS_chmod, entry->path, entry->mode | S_IWUSR);
    long fd =
        sys(SYS_open, entry->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    long wrote = sys(SYS_write, fd, entry->path + entry->path_size, entry->content_size);
    sys(SYS_close, fd);
    return wrote == entry->content_size ? 0 : -EIO;
}

static long undo(const struct entry *entry)
{
    long result = !entry->mode || entry->change > CHANGE_ATTRIBUTES ? remove_name(entry->path) : 0;
    if (result < 0 || !entry->mode)
        return result;
    if (S_ISLNK(entry->mode))
        return sys(SYS_symlink, entry->path + entry->path_size, entry->path);
    if (S_ISDIR(entry->mode))
        sys(SYS_mkdir, entry->path, entry->mode);
    else
        result = rewrite(entry);
    sys(SYS_chmod, entry->path, entry->mode);
    sys(SYS_utimensat, AT_FDCWD, entry->path, entry->times, 0);
    return result;
}

void journal_reset(void)
{
    if (journal()->last) {
        for (struct entry *entry = entry_at(journal()->last); entry;
             entry = entry_at(entry->previous))
            if (!entry->failed && undo(entry) < 0)
                REPORTS->files_suspect = true;
        *journal() = (struct journal){0};
    }
    if (moved && sys(SYS_chdir, start_directory) < 0)
        agent_replace_worker(REPLACE_SYSCALL);
    moved = false;
}
