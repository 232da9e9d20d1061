#include "fuzz/store/listing.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fuzz/store/stored_chance.h"
#include "util/alloc.h"
#include "util/clock.h"
#include "util/table.h"

/* As strcmp(), except that id:1000000 comes after id:999999. */
static int compare_names(const void *left, const void *right)
{
    const char *a = *(char *const *)left, *b = *(char *const *)right;
    if (strncmp(a, "id:", 3) == 0 && strncmp(b, "id:", 3) == 0) {
        size_t a_digits = strspn(a + 3, "0123456789"), b_digits = strspn(b + 3, "0123456789");
        if (a_digits != b_digits)
            return a_digits < b_digits ? -1 : 1;
    }
    return strcmp(a, b);
}

int listing_names(name_list *names, const char *directory, const char *prefix)
{
    DIR *stream = opendir(directory);
    if (!stream)
        return -errno;
    for (struct dirent *entry; (entry = readdir(stream));) {
        const char *name = entry->d_name;
        if (strncmp(name, prefix, strlen(prefix)) == 0 && strcmp(name, ".") != 0 &&
            strcmp(name, "..") != 0)
            array_push(names, alloc_copy(name, strlen(name)));
    }
    closedir(stream);
    if (names->count)
        qsort(names->items, names->count, sizeof *names->items, compare_names);
    return 0;
}

void listing_free_names(name_list *names)
{
    array_each (name, names)
        free(*name);
    array_free(names);
}

struct walk {
    input_list *inputs;
    const struct notes *notes;
    size_t root_length;
    struct table visited; /* directories */
};

static bool first_visit(struct walk *walk, const struct stat *status)
{
    uint64_t *visits = table_slot(&walk->visited, status->st_ino ^ status->st_dev << 44);
    return ++*visits == 1;
}

static void add_input(input_list *inputs, const char *path, size_t name_offset,
                      const struct stat *status)
{
    char *copy = alloc_copy(path, strlen(path));
    uint64_t changed = status->st_ctim.tv_sec * NS_PER_SECOND + status->st_ctim.tv_nsec;
    array_push(inputs, (struct listed_input){copy, copy + name_offset, status->st_size, changed,
                                             stored_chance_of_file(path)});
}

static bool has_name(const name_list *names, const char *prefix)
{
    array_each (name, names)
        if (strncmp(*name, prefix, strlen(prefix)) == 0)
            return true;
    return false;
}

static int walk_directory(struct walk *walk, const char *directory);

static void walk_entry(struct walk *walk, const char *directory, const char *name)
{
    AUTO_FREE char *path = alloc_format("%s/%s", directory, name);
    struct stat status;
    int code = stat(path, &status) ? -errno : 0;
    if (!code && S_ISREG(status.st_mode))
        add_input(walk->inputs, path, walk->root_length + 1, &status);
    else if (!code && !S_ISDIR(status.st_mode))
        notes_say(walk->notes, "skipping %s: it is not a regular file", path);
    else if (!code && *name != '.' && first_visit(walk, &status))
        code = walk_directory(walk, path);
    if (code)
        notes_say(walk->notes, "skipping %s: %s", path, strerror(-code));
}

static int walk_directory(struct walk *walk, const char *directory)
{
    name_list names = {0};
    int code = listing_names(&names, *directory ? directory : "/", "");
    bool instance = has_name(&names, "fuzzer_setup") && has_name(&names, "queue");
    bool finds = has_name(&names, "id:");
    array_each (name, &names) {
        if (instance && strcmp(*name, "queue") != 0)
            continue;
        if (!finds || (**name != '.' && strcmp(*name, "README.txt") != 0))
            walk_entry(walk, directory, *name);
    }
    listing_free_names(&names);
    return code;
}

int listing_inputs(input_list *inputs, const char *path, const char *except,
                   const struct notes *notes, struct error *error)
{
    struct stat status;
    if (stat(path, &status))
        return error_system(error, "cannot read %s", path);
    if (!S_ISDIR(status.st_mode)) {
        add_input(inputs, path, (size_t)(basename(path) - path), &status);
        return 0;
    }

    struct walk walk = {inputs, notes, strlen(path)};
    while (walk.root_length && path[walk.root_length - 1] == '/')
        walk.root_length--;
    AUTO_FREE char *root = alloc_copy(path, walk.root_length);
    first_visit(&walk, &status);
    if (except && stat(except, &status) == 0)
        first_visit(&walk, &status);
    int code = walk_directory(&walk, root);
    table_free(&walk.visited);
    return code ? error_set(error, code, "cannot read %s: %s", path, strerror(-code)) : 0;
}

static int compare_sizes(const void *left, const void *right)
{
    const struct listed_input *a = left, *b = right;
    return a->size != b->size ? (a->size < b->size ? -1 : 1) : strcmp(a->path, b->path);
}

void listing_sort_by_size(input_list *inputs)
{
    if (inputs->count)
        qsort(inputs->items, inputs->count, sizeof *inputs->items, compare_sizes);
}

void listing_free_inputs(input_list *inputs)
{
    array_each (input, inputs)
        free(input->path);
    array_free(inputs);
}
