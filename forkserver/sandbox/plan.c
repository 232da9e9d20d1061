#include "forkserver/sandbox/plan.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/alloc.h"

char *path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? alloc_copy(path, slash == path ? 1 : (size_t)(slash - path)) : alloc_format(".");
}

char *path_resolve(const char *path)
{
    char *resolved = realpath(path, NULL);
    if (resolved)
        return resolved;
    bool is_missing = errno == ENOENT;
    AUTO_FREE char *parent = path_parent(path);
    char link[PATH_MAX] = "";
    if (is_missing && readlink(path, link, sizeof link - 1) > 0) {
        AUTO_FREE char *destination = alloc_format("%s/%s", link[0] == '/' ? "" : parent, link);
        return path_resolve(destination);
    }
    if (strcmp(parent, path) == 0)
        return alloc_format("/");
    AUTO_FREE char *above = path_resolve(parent);
    const char *name = basename(path);
    if (strcmp(name, "..") == 0)
        return path_parent(above);
    if (!*name || strcmp(name, ".") == 0)
        return alloc_format("%s", above);
    return alloc_format("%s/%s", above[1] ? above : "", name);
}

bool path_within(const char *path, const char *directory)
{
    size_t length = directory[1] ? strlen(directory) : 0;
    return strncmp(path, directory, length) == 0 && (path[length] == '/' || !path[length]);
}

bool path_is_kernels(const char *path)
{
    return path_within(path, "/proc") || path_within(path, "/sys") ||
           (path_within(path, "/dev") && !path_within(path, "/dev/shm"));
}

const char *plan_argument_path(const char *argument)
{
    if (strstr(argument, "@@"))
        return NULL;
    const char *mark = argument + strcspn(argument, "=/");
    if (*mark == '=')
        return mark + 1;
    return argument[0] == '-' && argument[1] && argument[2] ? argument + 2 : argument;
}

static const char **find_variable(const struct plan *plan, const char *name)
{
    size_t length = strlen(name);
    array_each (entry, &plan->environment)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return entry;
    return NULL;
}

const char *plan_variable(const struct plan *plan, const char *name)
{
    const char **entry = find_variable(plan, name);
    return entry ? *entry + strlen(name) + 1 : NULL;
}

void plan_set_variable(struct plan *plan, const char *name, const char *value)
{
    const char **old = find_variable(plan, name);
    const char *entry = alloc_format("%s=%s", name, value);
    if (old)
        *old = entry;
    else
        array_push(&plan->environment, entry);
}

path_list plan_usual_directories(const struct plan *plan)
{
    const char *const usual[] = {
        "/tmp", "/var/tmp", "/dev/shm", plan_variable(plan, "TMPDIR"), plan_variable(plan, "HOME"),
    };
    path_list directories = {0};
    array_push(&directories, plan->directory);
    for (size_t i = 0; i < COUNT_OF(usual); i++) {
        char *path = usual[i] ? realpath(usual[i], NULL) : NULL;
        if (path && path[1])
            array_push(&directories, path);
        else
            free(path);
    }
    return directories;
}

static const char *take_string(const char **cursor)
{
    const char *string = *cursor;
    *cursor += strlen(string) + 1;
    return string;
}

static const char *take_optional(const char **cursor)
{
    const char *string = take_string(cursor);
    return *string ? string : NULL;
}

static struct bytes take_bytes(const char **cursor, size_t size)
{
    *cursor += size;
    return (struct bytes){(const uint8_t *)*cursor - size, size};
}

static int take_stand_ins(struct plan *plan, const char **cursor, struct error *error)
{
    for (uint32_t i = 0; i < plan->request.stand_in_count; i++) {
        const char *path = take_string(cursor);
        int fd = open(take_string(cursor), O_RDONLY);
        if (fd < 0)
            return error_system(error, "cannot read the earlier build of %s", path);
        array_push(&plan->stand_ins, (struct stand_in){path, fd});
    }
    for (uint32_t i = 0; i < plan->request.link_count; i++) {
        const char *path = take_string(cursor);
        array_push(&plan->stand_in_links, (struct stand_in_link){path, take_string(cursor)});
    }
    return 0;
}

static bool names_path_within(const char *word, const char *directory)
{
    AUTO_FREE char *path = word ? path_resolve(word) : NULL;
    return path && path_within(path, directory) && access(path, F_OK) == 0;
}

static bool needs_directory(const struct plan *plan, const char *directory)
{
    bool needed =
        path_within(plan->directory, directory) || names_path_within(plan->program, directory);
    array_each (argument, &plan->arguments)
        needed |= names_path_within(plan_argument_path(*argument), directory);
    return needed;
}

int plan_read(struct plan *plan, struct error *error)
{
    off_t size = lseek(SANDBOX_REQUEST_FD, 0, SEEK_END);
    const char *cursor = mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, SANDBOX_REQUEST_FD, 0);
    if (cursor == MAP_FAILED)
        return error_system(error, "cannot read the description of the target");
    close(SANDBOX_REQUEST_FD);
    memcpy(&plan->request, take_bytes(&cursor, sizeof plan->request).data, sizeof plan->request);
    plan->input = take_bytes(&cursor, plan->request.input_size);
    plan->library = take_bytes(&cursor, plan->request.library_size);
    plan->program = take_string(&cursor);
    plan->program_stand_in = take_optional(&cursor);
    const char *input_file = take_optional(&cursor);
    plan->extension = take_optional(&cursor);
    const char *output = take_optional(&cursor);
    for (uint32_t i = 0; i < plan->request.argument_count; i++)
        array_push(&plan->arguments, take_string(&cursor));
    for (uint32_t i = 0; i < plan->request.variable_count; i++)
        array_push(&plan->environment, take_string(&cursor));
    int code = take_stand_ins(plan, &cursor, error);
    if (code)
        return code;

    plan->umask = umask(0);
    plan->directory = getcwd(NULL, 0);
    if (!plan->directory)
        return error_system(error, "cannot find the working directory");
    plan->input_file = input_file ? path_resolve(input_file) : NULL;
    plan->input_is_relative = input_file && input_file[0] != '/';
    plan->output_directory = output ? realpath(output, NULL) : NULL;
    if (plan->output_directory && needs_directory(plan, plan->output_directory))
        plan->output_directory = NULL;
    return 0;
}
