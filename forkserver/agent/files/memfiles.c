#include "forkserver/agent/files/memfiles.h"

#include "forkserver/agent/files/input.h"
#include "forkserver/agent/files/journal.h"

#define FILE_LIMIT    512
#define NAME_LIMIT    256 /* of a whole path */
#define CONTENT_LIMIT (256 * KIB)
#define POOL_SIZE     (8 * MIB)
#define READ_WRITE    (S_IRUSR | S_IWUSR)

enum {
    INPUT,
    NULL_DEVICE,
    RANDOM_DEVICE,
    URANDOM_DEVICE,
    FIRST_LEARNED
};

struct pool {
    uint8_t *memory;
    size_t used;
};

static struct memfile files[FILE_LIMIT] PLACED(large), opaque;
static size_t file_count;
static struct pool learned, written; /* the second lasts for one run */
static bool has_written, kernel_has_looked, input_pinned, input_shared;

static uint8_t *take(struct pool *pool, size_t size)
{
    if (size > POOL_SIZE - pool->used)
        return NULL;
    pool->used += size;
    return pool->memory + pool->used - size;
}

/* Only the last name of a path is hashed, so that all spellings of one file hash alike. */
static struct memfile named(const char *path)
{
    struct memfile file = {.path = path};
    for (char letter; (letter = path[file.path_size++]);)
        file.name_hash = letter == '/' ? 0 : file.name_hash * 33 + (uint8_t)letter;
    return file;
}

static void add_device(struct memfile *file, const char *path, enum memfile_kind kind)
{
    *file = named(path);
    if (sys(SYS_stat, path, &file->status) == 0)
        file->kind = kind;
}

void memfiles_find_devices(void)
{
    add_device(&files[NULL_DEVICE], "/dev/null", MEMFILE_NULL);
    add_device(&files[RANDOM_DEVICE], "/dev/random", MEMFILE_RANDOM);
    add_device(&files[URANDOM_DEVICE], "/dev/urandom", MEMFILE_RANDOM);
}

void memfiles_snapshot(void)
{
    long memory = sys(SYS_mmap, 0, 2 * POOL_SIZE, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    learned = (struct pool){(uint8_t *)memory, memory < 0 ? POOL_SIZE : 0};
    written = (struct pool){learned.memory + POOL_SIZE, learned.used};
    files[INPUT] = named(ORDERS->input_path);
    files[INPUT].kind = MEMFILE_WRITABLE;
    memfiles_find_devices();
    file_count = FIRST_LEARNED;
}

static void set_size(struct memfile *file, size_t size)
{
    file->status.st_size = (off_t)size;
    file->status.st_blocks = (blkcnt_t)(ROUND_UP(size, PAGE) / 512);
}

static void revert(struct memfile *file)
{
    file->kind = file->first.data ? MEMFILE_READABLE : MEMFILE_ABSENT;
    file->data = file->first.data;
    set_size(file, file->first.size);
}

void memfiles_begin_run(struct bytes input)
{
    for (size_t i = FIRST_LEARNED; has_written && i < file_count; i++)
        if (files[i].kind == MEMFILE_WRITABLE)
            revert(&files[i]);
    if (file_count == FILE_LIMIT) { /* with names taken from inputs, most likely */
        file_count = FIRST_LEARNED;
        learned.used = 0;
    }
    has_written = kernel_has_looked = input_pinned = input_shared = false;
    if (written.used < POOL_SIZE)
        written.used = 0;
    files[INPUT].status = *input_status();
    files[INPUT].data = input.data;
    files[INPUT].capacity = 0;
    set_size(&files[INPUT], input.size);
}

struct memfile *memfiles_input(void)
{
    return &files[INPUT];
}

struct memfile *memfiles_identify(const struct stat *status)
{
    if (input_is(status))
        return &files[INPUT];
    for (struct memfile *device = &files[NULL_DEVICE]; device < &files[FIRST_LEARNED]; device++)
        if (S_ISCHR(status->st_mode) && status->st_rdev == device->status.st_rdev)
            return device;
    return NULL;
}

static bool read_content(struct memfile *file)
{
    size_t size = (size_t)file->status.st_size;
    if (!S_ISREG(file->status.st_mode) || !size || size > CONTENT_LIMIT ||
        !(file->data = take(&learned, size + 1)))
        return false;
    long fd = sys(SYS_open, file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    long got = sys(SYS_read, fd, file->data, size + 1);
    sys(SYS_close, fd);
    if (got == (long)size)
        file->first = (struct bytes){file->data, size};
    return got == (long)size;
}

static enum memfile_kind examine(struct memfile *file)
{
    if (!memcmp(file->path, "/proc/", 6) || !memcmp(file->path, "/dev/", 5))
        return MEMFILE_OPAQUE;
    long result = sys(SYS_lstat, file->path, &file->status);
    if (result == -ENOENT)
        return file->name_hash ? MEMFILE_ABSENT : MEMFILE_OPAQUE;
    file->is_link = S_ISLNK(file->status.st_mode);
    if (result < 0 || sys(SYS_stat, file->path, &file->status) < 0 || input_is(&file->status))
        return MEMFILE_OPAQUE;
    return read_content(file) ? MEMFILE_READABLE : MEMFILE_PRESENT;
}

/* A worker that runs only one input learns nothing, and so checks those that do. */
static struct memfile *learn(struct memfile wanted)
{
    uint8_t *path =
        agent.retain && file_count < FILE_LIMIT ? take(&learned, wanted.path_size) : NULL;
    if (!path)
        return &opaque;
    wanted.path = memcpy(path, wanted.path, wanted.path_size);
    wanted.kind = examine(&wanted);
    files[file_count] = wanted;
    return &files[file_count++];
}

struct memfile *memfiles_find(long address)
{
    char path[NAME_LIMIT];
    if (!sys_copy_string(path, address, sizeof path))
        return &opaque;
    struct memfile wanted = named(path);
    struct memfile *found = NULL;
    for (struct memfile *file = files; file < files + file_count; file++) {
        if (file->name_hash != wanted.name_hash)
            continue;
        if (file->path_size == wanted.path_size && !memcmp(file->path, path, wanted.path_size))
            found = file;
        else if (file->kind == MEMFILE_WRITABLE)
            return &opaque;
    }
    found = found ? found : learn(wanted);
    return has_written && found->is_link ? &opaque : found;
}

static long open_for_real(const struct memfile *file, int flags, int mode)
{
    struct call open = {SYS_open, {(long)file->path, O_RDWR | O_CREAT | flags, mode}};
    return journal_change(&open, sys_call);
}

/* Whether the run may have this file open under another name. */
static bool has_alias(const struct memfile *file)
{
    for (const struct memfile *other = files; other < files + file_count; other++)
        if (other != file && other->kind == MEMFILE_READABLE &&
            other->first.size == file->first.size &&
            (other->is_link || other->name_hash == file->name_hash))
            return true;
    return file->status.st_nlink > 1;
}

bool memfiles_claim(struct memfile *file, int mode)
{
    bool exists = file->kind == MEMFILE_READABLE;
    mode = exists ? READ_WRITE : mode;
    if (!ORDERS->confined || !mode || file->is_link ||
        (exists && (kernel_has_looked || has_alias(file))))
        return false;
    if (file->creation_mode != mode) {
        long fd = open_for_real(file, exists ? 0 : O_EXCL, mode);
        if (fd < 0)
            return false;
        sys(SYS_fstat, fd, &file->status);
        sys(SYS_close, fd);
        if (!exists) {
            sys(SYS_unlink, file->path);
            file->status.st_ino = ~(ino_t)(file - files); /* the real one is free again */
        }
        file->creation_mode = mode;
    }
    if ((file->status.st_mode & READ_WRITE) != READ_WRITE)
        return false;
    file->kind = MEMFILE_WRITABLE;
    file->capacity = 0;
    has_written = true;
    return true;
}

uint8_t *memfiles_extend(struct memfile *file, size_t offset, size_t end)
{
    size_t size = (size_t)file->status.st_size;
    if (end >= POOL_SIZE || (file == &files[INPUT] && input_pinned))
        return NULL;
    if (end > file->capacity || !file->capacity) {
        size_t capacity = 2 * MAX(end, size) + KIB;
        uint8_t *room = written.used + capacity < POOL_SIZE ? take(&written, capacity) : NULL;
        if (!room)
            return NULL;
        file->data = memcpy(room, file->data, size);
        file->capacity = capacity;
    }
    uint8_t *data = (uint8_t *)file->data;
    if (offset > size)
        memset(data + size, 0, offset - size);
    set_size(file, MAX(size, end));
    return data + offset;
}

bool memfiles_resize(struct memfile *file, size_t size)
{
    if (!memfiles_extend(file, size, size))
        return false;
    set_size(file, size);
    return true;
}

static struct bytes content_of(const struct memfile *file)
{
    return (struct bytes){file->data, (size_t)file->status.st_size};
}

bool memfiles_let_kernel_look(void)
{
    kernel_has_looked = true;
    return !has_written;
}

void memfiles_pin_input(void)
{
    input_pinned = true;
}

void memfiles_share_input(void)
{
    if (!input_shared)
        input_write(content_of(&files[INPUT]));
    input_pinned = input_shared = true;
}

void memfiles_make_real(void)
{
    memfiles_share_input();
    input_restore_times();
    for (size_t i = FIRST_LEARNED; has_written && i < file_count; i++) {
        if (files[i].kind != MEMFILE_WRITABLE)
            continue;
        long fd = open_for_real(&files[i], O_TRUNC, files[i].creation_mode);
        sys(SYS_write, fd, files[i].data, files[i].status.st_size);
        sys(SYS_close, fd);
    }
}
