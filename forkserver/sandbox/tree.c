#include "forkserver/sandbox/tree.h"

#include <dirent.h>
#include <stdio.h>

#include "util/alloc.h"
#include "util/file.h"

static void add_children(struct tree *tree, pid_t process, pid_t thread)
{
    AUTO_FREE char *path = alloc_format("/proc/%d/task/%d/children", process, thread);
    AUTO_FREE char *text = NULL;
    if (file_read(path, 64 * MIB, &text, NULL, &(struct error){0}))
        return;
    char *rest = text;
    for (pid_t child; (child = (pid_t)strtol(rest, &rest, 10)) > 0;)
        array_push(&tree->processes, child);
}

static void add_threads(struct tree *tree, pid_t process)
{
    AUTO_FREE char *path = alloc_format("/proc/%d/task", process);
    DIR *tasks = opendir(path);
    if (!tasks)
        return;
    for (const struct dirent *entry; (entry = readdir(tasks));) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        if (thread > 0) {
            array_push(&tree->threads, thread);
            add_children(tree, process, thread);
        }
    }
    closedir(tasks);
}

void tree_read(struct tree *tree, pid_t root)
{
    tree->processes.count = 0;
    add_threads(tree, root);
    tree->threads.count = 0;
    for (size_t i = 0; i < tree->processes.count; i++)
        add_threads(tree, tree->processes.items[i]);
}

void tree_free(struct tree *tree)
{
    array_free(&tree->processes);
    array_free(&tree->threads);
}
