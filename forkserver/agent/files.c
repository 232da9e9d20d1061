#include "forkserver/agent/files.h"

#include "forkserver/agent/descriptors.h"
#include "forkserver/agent/input.h"
#include "forkserver/agent/link.h"

#define JOURNAL_SIZE  sizeof((struct channel *)0)->journal
#define SYS_FCHMODAT2 452
#define NO_ARGUMENT   (-1)
#define SEARCH_LIMIT  64

enum effect {
    WRITES,     /* changes the content of the file that the path leads to */
    ATTRIBUTES, /* changes its mode, owner or times */
    RENAMES,    /* changes what the name itself stands for */
    REMOVES,    /* the same, but a directory there is empty */
    CREATES,    /* fails if the name exists */
};

/* Which arguments of a call name a file. */
static const struct change {
    int16_t number;
    int8_t directory, path;
    uint8_t effect;
} changes[] = {
    {SYS_open, NO_ARGUMENT, 0, WRITES},
    {SYS_openat, 0, 1, WRITES},
    {SYS_creat, NO_ARGUMENT, 0, WRITES},
    {SYS_truncate, NO_ARGUMENT, 0, WRITES},
    {SYS_unlink, NO_ARGUMENT, 0, REMOVES},
    {SYS_unlinkat, 0, 1, REMOVES},
    {SYS_rmdir, NO_ARGUMENT, 0, REMOVES},
    {SYS_rename, NO_ARGUMENT, 0, RENAMES},
    {SYS_rename, NO_ARGUMENT, 1, RENAMES},
    {SYS_renameat, 0, 1, RENAMES},
    {SYS_renameat, 2, 3, RENAMES},
    {SYS_renameat2, 0, 1, RENAMES},
    {SYS_renameat2, 2, 3, RENAMES},
    {SYS_mkdir, NO_ARGUMENT, 0, CREATES},
    {SYS_mkdirat, 0, 1, CREATES},
    {SYS_mknod, NO_ARGUMENT, 0, CREATES},
    {SYS_mknodat, 0, 1, CREATES},
    {SYS_symlink, NO_ARGUMENT, 1, CREATES},
    {SYS_symlinkat, 1, 2, CREATES},
    {SYS_link, NO_ARGUMENT, 1, CREATES},
    {SYS_linkat, 2, 3, CREATES},
    {SYS_chmod, NO_ARGUMENT, 0, ATTRIBUTES},
    {SYS_fchmod, 0, NO_ARGUMENT, ATTRIBUTES},
    {SYS_fchmodat, 0, 1, ATTRIBUTES},
    {SYS_FCHMODAT2, 0, 1, ATTRIBUTES},
    {SYS_chown, NO_ARGUMENT, 0, ATTRIBUTES},
    {SYS_lchown, NO_ARGUMENT, 0, ATTRIBUTES},
    {SYS_fchown, 0, NO_ARGUMENT, ATTRIBUTES},
    {SYS_fchownat, 0, 1, ATTRIBUTES},
    {SYS_utime, NO_ARGUMENT, 0, ATTRIBUTES},
    {SYS_utimes, NO_ARGUMENT, 0, ATTRIBUTES},
    {SYS_futimesat, 0, 1, ATTRIBUTES},
    {SYS_utimensat, 0, 1, ATTRIBUTES},
};

/* What a path held before a call. The path and then the content follow it. */
struct entry {
    uint32_t previous; /* offset in the journal, or 0 */
    bool void_;        /* the call failed */
    uint8_t effect;
    uint32_t mode; /* 0: nothing was there */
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

void files_snapshot(void)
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
        if (!entry->mode && !entry->void_ && entry->path_size == path_size &&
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
static struct entry *append(const char *path, const struct stat *status, enum effect effect)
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
        .effect = effect,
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

/* Write down what `path` holds, if a call with this effect could change it. */
static struct entry *note(const char *path, enum effect effect)
{
    struct stat status = {0};
    long found = sys(SYS_lstat, path, &status);
    /* Even a new name of this kind may lead to an old file. */
    bool is_alias = S_ISLNK(status.st_mode) || (S_ISREG(status.st_mode) && status.st_nlink > 1);
    bool dangling = false;
    if (S_ISLNK(status.st_mode) && effect <= ATTRIBUTES)
        dangling = sys(SYS_stat, path, &status) < 0;
    if (input_is(&status)) {
        REPORTS->input_spoiled |= effect != WRITES && effect != CREATES;
        return NULL;
    }
    uint32_t mode = status.st_mode;
    bool device = mode && !S_ISREG(mode) && !S_ISLNK(mode) && !S_ISDIR(mode);
    if ((found && found != -ENOENT) || (mode && effect == CREATES) ||
        (effect == WRITES && (device || S_ISDIR(mode))) ||
        (!ORDERS->confined && !beside_input(path)))
        return NULL;
    if (mode && !is_alias && just_created(path, strlen(path) + 1)) {
        if (effect != RENAMES)
            return NULL;
        /* What takes this name must go before any earlier write is undone by it. */
        status.st_mode = mode = 0;
    }
    bool undoable = !dangling && !device && !(S_ISDIR(mode) && effect == RENAMES);
    struct entry *entry = undoable ? append(path, &status, effect) : NULL;
    REPORTS->files_suspect |= !entry;
    return entry;
}

static bool only_reads(const struct call *call)
{
    if (call->number != SYS_open && call->number != SYS_openat)
        return false;
    return !(call->argument[call->number == SYS_open ? 1 : 2] & (O_ACCMODE | O_CREAT | O_TRUNC));
}

bool files_change(const struct call *call, call_maker *make, long *result)
{
    struct entry *entries[2];
    size_t count = 0;
    bool moves = call->number == SYS_chdir || call->number == SYS_fchdir;
    moved |= moves;
    for (size_t i = 0; i < COUNT_OF(changes) && !only_reads(call); i++) {
        const struct change *change = &changes[i];
        if (change->number != call->number)
            continue;
        char path[PATH_LIMIT];
        int directory = change->directory < 0 ? AT_FDCWD : (int)call->argument[change->directory];
        bool named = resolve(path, directory, change->path < 0 ? 0 : call->argument[change->path]);
        link_lock();
        entries[count++] = named ? note(path, change->effect) : NULL;
        link_unlock();
    }
    if (!count && !moves)
        return false;
    *result = make(call);
    for (size_t i = 0; i < count; i++)
        if (entries[i] && *result < 0)
            entries[i]->void_ = true;
    return true;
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
    long result = !entry->mode || entry->effect > ATTRIBUTES ? remove_name(entry->path) : 0;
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

void files_reset(void)
{
    if (journal()->last) {
        for (struct entry *entry = entry_at(journal()->last); entry;
             entry = entry_at(entry->previous))
            if (!entry->void_ && undo(entry) < 0)
                REPORTS->files_suspect = true;
        *journal() = (struct journal){0};
    }
    if (moved && sys(SYS_chdir, start_directory) < 0)
        agent_doom(DOOM_SYSCALL);
    moved = false;
    input_repair(descriptors_hold_input());
}
