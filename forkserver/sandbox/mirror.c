#include "forkserver/sandbox/mirror.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "forkserver/sandbox/copy.h"
#include "forkserver/sandbox/scratch.h"
#include "util/alloc.h"
#include "util/file.h"

/* How many entries are linked in a directory that is only on the way to another. */
#define PASSAGE_LIMIT 512

struct mirror {
    const struct plan *plan;
    char *root;
    struct allowance allowance;
    path_list pending; /* directories that are links so far, shallowest first */
};

static char *mirrored(const struct mirror *mirror, const char *path)
{
    return alloc_format("%s%s", mirror->root, path[1] ? path : "");
}

static bool is_left_out(const struct mirror *mirror, const char *path)
{
    const char *name = basename(path), *output = mirror->plan->output_directory;
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0 ||
           strncmp(name, SCRATCH_PREFIX, strlen(SCRATCH_PREFIX)) == 0 ||
           (output && strcmp(path, output) == 0);
}

/* Put the directory `path` in the mirror, in place of any link to it. */
static void make_directory(struct mirror *mirror, const char *path, size_t link_limit)
{
    AUTO_FREE char *copy = mirrored(mirror, path);
    unlink(copy);
    bool existed = mkdir(copy, 0700) != 0;
    DIR *entries = existed && link_limit != SIZE_MAX ? NULL : opendir(path);
    if (!entries)
        return;
    const struct dirent *entry;
    for (size_t i = 0; i < link_limit && (entry = readdir(entries)); i++) {
        AUTO_FREE char *from = alloc_format("%s/%s", path[1] ? path : "", entry->d_name);
        AUTO_FREE char *to = mirrored(mirror, from);
        if (!is_left_out(mirror, from) && symlink(from, to))
            continue; /* it is there already */
    }
    closedir(entries);
}

static void make_passage(struct mirror *mirror, const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    if (path[1])
        make_passage(mirror, parent);
    make_directory(mirror, path, PASSAGE_LIMIT);
}

/* Replace the link to the file `path` by a copy, if the allowance lasts. */
static void make_file(struct mirror *mirror, const char *path, const struct stat *status,
                      struct allowance *allowance)
{
    AUTO_FREE char *copy = mirrored(mirror, path);
    struct stat present;
    if (lstat(copy, &present) == 0 && (!S_ISLNK(present.st_mode) || unlink(copy)))
        return;
    if (!copy_entry(path, status, copy, allowance) && symlink(path, copy))
        return; /* the target will miss it, and say so */
}

static bool has_at_most(const char *directory, long limit)
{
    DIR *entries = opendir(directory);
    if (!entries)
        return false;
    for (limit += 2; limit >= 0 && readdir(entries);)
        limit--;
    closedir(entries);
    return limit >= 0;
}

static void copy_entries(struct mirror *mirror, const char *directory)
{
    make_directory(mirror, directory, SIZE_MAX);
    DIR *entries = opendir(directory);
    if (!entries)
        return;
    for (const struct dirent *entry; mirror->allowance.files > 0 && (entry = readdir(entries));) {
        AUTO_FREE char *path = alloc_format("%s/%s", directory[1] ? directory : "", entry->d_name);
        struct stat status;
        if (is_left_out(mirror, path) || path_is_kernels(path) || lstat(path, &status))
            continue;
        if (S_ISREG(status.st_mode))
            make_file(mirror, path, &status, &mirror->allowance);
        else if (S_ISDIR(status.st_mode) && directory[1] && entry->d_name[0] != '.')
            array_push(&mirror->pending, alloc_format("%s", path));
    }
    closedir(entries);
}

/* Copy the working directory, and its subdirectories as far as the allowance goes. */
static void copy_tree(struct mirror *mirror)
{
    make_passage(mirror, mirror->plan->directory);
    copy_entries(mirror, mirror->plan->directory);
    for (size_t i = 0; i < mirror->pending.count && mirror->allowance.files > 0; i++) {
        const char *directory = mirror->pending.items[i];
        mirror->allowance.files -= 4; /* a directory costs as much as several files */
        if (has_at_most(directory, mirror->allowance.files))
            copy_entries(mirror, directory);
    }
}

static bool is_usual(const path_list *usual, const char *path)
{
    array_each (directory, usual)
        if ((*directory)[1] && path_within(path, *directory))
            return true;
    return false;
}

/* Make `word`, which may be a path, writable in the mirror. Returns the path that the target is
 * to use in its place, or NULL. */
static char *make_named(struct mirror *mirror, const path_list *usual, const char *word)
{
    AUTO_FREE char *path = path_resolve(word);
    AUTO_FREE char *parent = path_parent(path);
    struct stat status;
    if (path_is_kernels(path) || (word[0] == '/' && !is_usual(usual, path)) ||
        stat(parent, &status) || !S_ISDIR(status.st_mode))
        return NULL;
    bool exists = stat(path, &status) == 0;
    if (exists && S_ISREG(status.st_mode) && status.st_mode & S_IXUSR)
        return NULL;
    make_passage(mirror, parent);
    if (exists && S_ISDIR(status.st_mode))
        make_directory(mirror, path, SIZE_MAX);
    else if (exists)
        make_file(mirror, path, &status, &(struct allowance){1, 16 * MIB});
    if (word[0] != '/')
        return NULL;
    AUTO_FREE char *copy = mirrored(mirror, path);
    return alloc_format("%s%s", copy, word[strlen(word) - 1] == '/' ? "/" : "");
}

/* Returns whether the target learns the input's path from its arguments. */
static bool redirect_arguments(struct mirror *mirror, struct plan *plan)
{
    path_list usual = plan_usual_directories(plan);
    bool names_input = false;
    for (size_t i = 1; i < plan->arguments.count; i++) {
        const char *argument = plan->arguments.items[i], *word = plan_argument_path(argument);
        AUTO_FREE char *resolved = word && *word ? path_resolve(word) : NULL;
        bool is_input = resolved && plan->input_file && strcmp(resolved, plan->input_file) == 0;
        names_input |= !word || is_input;
        AUTO_FREE char *path = is_input   ? mirrored(mirror, resolved)
                               : resolved ? make_named(mirror, &usual, word)
                                          : NULL;
        if (path)
            plan->arguments.items[i] =
                alloc_format("%.*s%s", (int)(word - argument), argument, path);
    }
    array_free(&usual);
    return names_input;
}

/* Programs keep their settings and caches there. */
static void redirect_home(struct mirror *mirror, struct plan *plan)
{
    const char *variable = plan_variable(plan, "HOME");
    AUTO_FREE char *home = variable ? realpath(variable, NULL) : NULL;
    if (!home || path_is_kernels(home))
        return;
    make_passage(mirror, home);
    AUTO_FREE char *copy = mirrored(mirror, home);
    plan_set_variable(plan, "HOME", copy);
}

int mirror_build(struct plan *plan, struct error *error)
{
    struct mirror mirror = {plan, alloc_format("%s/root", plan->home), COPY_ALLOWANCE};
    bool names_input = redirect_arguments(&mirror, plan);
    copy_tree(&mirror);
    if (plan->input_file && (names_input || plan->input_is_relative)) {
        AUTO_FREE char *parent = path_parent(plan->input_file);
        make_passage(&mirror, parent);
        plan->input_file = mirrored(&mirror, plan->input_file);
        unlink(plan->input_file);
    }
    redirect_home(&mirror, plan);
    if (plan->program[0] != '/')
        plan->program = alloc_format("%s/%s", plan->directory, plan->program);

    AUTO_FREE char *temporary = alloc_format("%s/tmp", plan->home);
    AUTO_FREE char *directory = mirrored(&mirror, plan->directory);
    snprintf(plan->reply.mirror_root, PATH_MAX, "%s", mirror.root);
    free(mirror.root);
    if (mkdir(temporary, 0700) || chdir(directory))
        return error_system(error, "cannot make a working directory in %s", plan->home);
    plan_set_variable(plan, "TMPDIR", temporary);
    plan_set_variable(plan, "PWD", directory);
    return 0;
}
