#include "forkserver/usage.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "forkserver/sandbox/protocol.h"
#include "forkserver/sandbox/tree.h"
#include "util/alloc.h"
#include "util/file.h"

#define DEPTH_LIMIT 128

/* The sum of two "Name: N kB" lines of a /proc file, over all processes, in bytes. */
static uint64_t sum_memory(const struct tree *tree, const char *file, const char *const keys[2])
{
    uint64_t total = 0;
    array_each (process, &tree->processes) {
        AUTO_FREE char *path = alloc_format("/proc/%d/%s", *process, file);
        AUTO_FREE char *text = NULL;
        if (file_read(path, MIB, &text, NULL, &(struct error){0}))
            continue;
        for (size_t i = 0; i < 2; i++) {
            const char *line = strstr(text, keys[i]);
            total += line ? strtoull(line + strlen(keys[i]), NULL, 10) * KIB : 0;
        }
    }
    return total;
}

/* The first sum is cheap, but counts a page once for each fork that shares it. */
static bool uses_too_much_memory(const struct tree *tree)
{
    static const char *const resident[] = {"\nRssAnon:", "\nRssShmem:"};
    static const char *const shares[] = {"\nPss_Anon:", "\nPss_Shmem:"};
    return sum_memory(tree, "status", resident) > SANDBOX_MEMORY_LIMIT &&
           sum_memory(tree, "smaps_rollup", shares) > SANDBOX_MEMORY_LIMIT;
}

bool usage_tree_over_limit(pid_t sandbox, enum limit *limit)
{
    struct tree tree = {0};
    tree_read(&tree, sandbox);
    bool crowded =
        tree.processes.count > SANDBOX_PROCESS_LIMIT || tree.threads.count > SANDBOX_THREAD_LIMIT;
    bool over = crowded || uses_too_much_memory(&tree);
    if (over)
        *limit = crowded ? LIMIT_PROCESSES : LIMIT_MEMORY;
    tree_free(&tree);
    return over;
}

struct census {
    const char *ignored; /* a file name, or NULL */
    struct timespec since;
    bool changed;
    uint64_t bytes, files;
};

static bool is_since(struct timespec time, struct timespec since)
{
    return time.tv_sec != since.tv_sec ? time.tv_sec > since.tv_sec : time.tv_nsec >= since.tv_nsec;
}

/* A symbolic link cannot change, and its coming or going shows in its directory's time. */
static void count_directory(struct census *census, int parent, const char *name, int depth)
{
    DIR *entries = fdopendir(openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!entries)
        return;
    /* The input's own directory changes whenever the input is made anew; only strangers count. */
    bool holds_input = depth == 1 && strcmp(name, STORE_INPUT_DIRECTORY) == 0;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        const char *child = entry->d_name;
        bool is_self = strcmp(child, ".") == 0;
        if (strcmp(child, "..") == 0 || (is_self && holds_input) ||
            (census->ignored && entry->d_type == DT_REG && strcmp(child, census->ignored) == 0))
            continue;
        census->changed |= holds_input;
        census->files += !is_self;
        struct stat status;
        if (entry->d_type == DT_LNK || fstatat(dirfd(entries), child, &status, AT_SYMLINK_NOFOLLOW))
            continue;
        if (S_ISDIR(status.st_mode) && !is_self) {
            if (depth < DEPTH_LIMIT)
                count_directory(census, dirfd(entries), child, depth + 1);
            else
                census->files += SANDBOX_FILE_LIMIT;
            continue;
        }
        census->changed |= is_since(status.st_ctim, census->since);
        census->bytes += (uint64_t)status.st_blocks * 512;
    }
    closedir(entries);
}

bool usage_store_over_limit(int store, bool is_own_file_system)
{
    struct census census = {0};
    struct statfs space;
    if (is_own_file_system && fstatfs(store, &space) == 0) {
        census.bytes = (space.f_blocks - space.f_bfree) * space.f_bsize;
        census.files = space.f_files - space.f_ffree;
    } else {
        count_directory(&census, store, ".", 0);
    }
    return census.bytes > SANDBOX_DISK_LIMIT || census.files > SANDBOX_FILE_LIMIT;
}

bool usage_store_changed(int store, const char *input_name, struct timespec since)
{
    struct census census = {input_name, since};
    count_directory(&census, store, ".", 0);
    return census.changed;
}
