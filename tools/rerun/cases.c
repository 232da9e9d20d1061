#include "tools/rerun/cases.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fuzz/store/instances.h"
#include "fuzz/store/listing.h"
#include "tools/text/say.h"
#include "util/alloc.h"

/* Takes over `bug`. */
static void add_bug(struct cases *cases, const struct bug *bug)
{
    array_push(&cases->list, (struct run_case){bug_input_path(bug, NULL), *bug});
}

static void add_file(struct cases *cases, const char *path)
{
    array_push(&cases->list, (struct run_case){alloc_format("%s", path)});
}

static bool load_bug_beside(struct bug *bug, const char *path)
{
    size_t length = (size_t)(basename(path) - path);
    AUTO_FREE char *folder = length ? alloc_copy(path, length - 1) : alloc_format(".");
    return bug_load(bug, folder);
}

/* A bug's folder is one case, wherever it has been copied to. */
static int add_directory(struct cases *cases, const char *directory, struct error *error)
{
    input_list files = {0};
    struct notes notes = say_notes();
    int code = listing_inputs(&files, directory, NULL, &notes, error);
    array_each (file, &files) {
        struct bug bug;
        if (!load_bug_beside(&bug, file->path))
            add_file(cases, file->path);
        else if (strcmp(basename(file->path), "report.json") == 0)
            add_bug(cases, &bug);
        else
            bug_free(&bug);
    }
    listing_free_inputs(&files);
    return code;
}

/* A running instance may be about to write the report. */
static void add_damaged(struct cases *cases, const struct instance *instance)
{
    AUTO_FREE char *path = alloc_format("%s/" BUG_FOLDER, instance->directory);
    name_list names = {0};
    if (!instance->stats.running)
        listing_names(&names, path, "");
    array_each (name, &names) {
        AUTO_FREE char *folder = alloc_format("%s/%s", path, *name);
        AUTO_FREE char *input = alloc_format("%s/input", folder);
        struct bug bug;
        if (bug_load(&bug, folder))
            bug_free(&bug);
        else if (**name != '.' && access(input, F_OK) == 0)
            array_push(&cases->list,
                       (struct run_case){alloc_format("%s", input), .is_damaged = true});
    }
    listing_free_names(&names);
}

/* afl-fuzz has only its crashes. */
static int add_output(struct cases *cases, const instance_list *instances, struct error *error)
{
    bug_list bugs = {0};
    int code = 0;
    array_each (instance, instances) {
        bug_list_load(&bugs, instance->directory, BUG_FOLDER);
        add_damaged(cases, instance);
        AUTO_FREE char *crashes = alloc_format("%s/crashes", instance->directory);
        if (!code && !instance->stats.format_version && access(crashes, F_OK) == 0)
            code = add_directory(cases, crashes, error);
    }
    array_each (bug, &bugs)
        add_bug(cases, bug);
    array_free(&bugs);
    return code;
}

static int add_any_directory(struct cases *cases, const char *directory, struct error *error)
{
    struct bug bug;
    if (bug_load(&bug, directory)) {
        add_bug(cases, &bug);
        return 0;
    }
    cases->is_batch = true;
    instance_list instances = {0};
    int code = instances_read(&instances, directory, error);
    if (code)
        return code == -ENOENT ? add_directory(cases, directory, error) : code;
    code = add_output(cases, &instances, error);
    instances_free(&instances);
    return code;
}

int cases_add(struct cases *cases, const char *operand, bool has_target, struct error *error)
{
    struct stat status;
    int code = stat(operand, &status) ? error_system(error, "cannot read %s", operand) : 0;
    if (code == -ENOENT &&
        (strstr(operand, "/" BUG_FOLDER "/") || strstr(operand, "/" RUNAWAY_FOLDER "/")))
        return error_set(error, code,
                         "cannot read %s: it is not there. If the output directory has moved, run "
                         "'slime-pt run .' in the report's folder",
                         operand);
    if (code)
        return code;
    if (S_ISDIR(status.st_mode))
        return add_any_directory(cases, operand, error);
    struct bug bug;
    if (!has_target && strncmp(basename(operand), "input", strlen("input")) == 0 &&
        load_bug_beside(&bug, operand))
        add_bug(cases, &bug);
    else
        add_file(cases, operand);
    return 0;
}

void cases_free(struct cases *cases)
{
    array_each (each, &cases->list) {
        free(each->path);
        bug_free(&each->bug);
    }
    array_free(&cases->list);
}
