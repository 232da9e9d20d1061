#include "fuzz/crash/relocation.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/alloc.h"

/* What can come before a path in an option, a list of paths or a script. */
#define BEFORE_PATH "=:, \t'\"<>"

static bool is_below(const char *path, const char *directory)
{
    size_t length = strlen(directory);
    return length > 1 && strncmp(path, directory, length) == 0 && path[length] == '/';
}

const char *relocation_shorten(const char *path, const char *directory)
{
    return is_below(path, directory) ? path + strlen(directory) + 1 : path;
}

char *relocation_apply(const char *text, const char *old, const char *new)
{
    for (const char *at = text; *at; at++) {
        if (!is_below(at, old) || (at > text && !strchr(BEFORE_PATH, at[-1])))
            continue;
        AUTO_FREE char *rest = relocation_apply(at + strlen(old) + 1, old, new);
        return alloc_format("%.*s%s/%s", (int)(at - text), text, new, rest);
    }
    return alloc_format("%s", text);
}

/* Where the working directory is if the input has kept its place in it; else NULL. */
static char *above_input(const char *old, const char *old_input, const char *input)
{
    const char *below = relocation_shorten(old_input, old);
    while (strncmp(below, "./", 2) == 0)
        below += 2;
    size_t length = strlen(below) + 1;
    if (strlen(input) <= length)
        return NULL;
    const char *end = input + strlen(input) - length;
    return *end == '/' && strcmp(end + 1, below) == 0 ? alloc_copy(input, (size_t)(end - input))
                                                      : NULL;
}

/* Of the candidates that are not NULL, the first that holds `name`. */
static const char *first_with(const char *const candidates[3], const char *name)
{
    for (size_t i = 0; i < 3; i++) {
        AUTO_FREE char *path = candidates[i] ? alloc_format("%s/%s", candidates[i], name) : NULL;
        if (path && access(path, F_OK) == 0)
            return candidates[i];
    }
    return NULL;
}

char *relocation_find(const char *old, const char *program, const char *old_input,
                      const char *input)
{
    AUTO_FREE char *above = above_input(old, old_input, input);
    AUTO_FREE char *here = getcwd(NULL, 0);
    const char *name = relocation_shorten(program, old), *found = NULL;
    if (strchr(program, '/') && *name != '/')
        found = first_with((const char *[]){above, old, here}, name);
    if (!found)
        found = first_with((const char *[]){old, above, here}, ".");
    return alloc_format("%s", found ?: old);
}

char *relocation_find_above(const char *old, const char *program, const char *output)
{
    if (access(old, X_OK) == 0)
        return alloc_format("%s", old);
    const char *name = relocation_shorten(program, old);
    AUTO_FREE char *above = strchr(program, '/') && *name != '/' ? realpath(output, NULL) : NULL;
    for (char *slash; above && (slash = strrchr(above, '/')) > above;) {
        *slash = '\0';
        if (first_with((const char *[]){above, NULL, NULL}, name))
            return alloc_format("%s", above);
    }
    return getcwd(NULL, 0) ?: alloc_format(".");
}

bool relocation_is_namesake(const char *name, const char *other)
{
    size_t length = strcspn(name, ".");
    return length == strcspn(other, ".") && strncmp(name, other, length) == 0;
}
