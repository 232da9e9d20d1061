#include "forkserver/sandbox/whereabouts.h"

#include <fcntl.h>
#include <unistd.h>

#include "forkserver/sandbox/caller.h"
#include "forkserver/sandbox/tree.h"
#include "util/alloc.h"

static void forget_ended(whereabouts *records)
{
    size_t kept = 0;
    array_each (record, records) {
        if (faccessat(record->handle, "stat", F_OK, 0) == 0) {
            records->items[kept++] = *record;
        } else {
            close(record->handle);
            free(record->path);
        }
    }
    records->count = kept;
}

static struct whereabouts_record *find(const whereabouts *records, pid_t process)
{
    array_each (record, records)
        if (record->process == process)
            return record;
    return NULL;
}

static const char *inherited(const whereabouts *records, pid_t process)
{
    for (; process > 0 && process != getpid(); process = caller_parent(process)) {
        const struct whereabouts_record *record = find(records, process);
        if (record)
            return record->path;
    }
    return NULL;
}

static void put(whereabouts *records, pid_t process, const char *path)
{
    char *copy = path ? alloc_format("%s", path) : NULL;
    struct whereabouts_record *record = find(records, process);
    if (record) {
        free(record->path);
        record->path = copy;
        return;
    }
    AUTO_FREE char *name = alloc_format("/proc/%d", process);
    array_push(records, ((struct whereabouts_record){process, open(name, O_PATH), copy}));
}

const char *whereabouts_get(whereabouts *records, pid_t thread)
{
    forget_ended(records);
    return records->count ? inherited(records, caller_process(thread)) : NULL;
}

void whereabouts_set(whereabouts *records, pid_t thread, const char *path)
{
    if (!whereabouts_get(records, thread) && !path)
        return;
    pid_t process = caller_process(thread);
    /* Those that it has started stay where they are. */
    struct tree tree = {0};
    tree_read(&tree, process);
    array_each (descendant, &tree.processes)
        put(records, *descendant, inherited(records, *descendant));
    tree_free(&tree);
    put(records, process, path);
}
