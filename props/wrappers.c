#include "props/wrappers.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

/* Each name has a space on both sides. */
static const char *const names_by_kind[] = {
    [WRAPPER_INTERPRETER] = " python perl ruby php node lua tclsh make ",
    [WRAPPER_SHELL] = " sh ash dash bash zsh ksh mksh fish csh tcsh ",
    [WRAPPER_LAUNCHER] = " env timeout time nice ionice chrt taskset nohup setsid stdbuf setarch "
                         "prlimit flock xargs dbus-run-session ",
    [WRAPPER_UTILITY] = " cat cp dd tee head tail mv ln rm mkdir rmdir mktemp touch chmod sync "
                        "sleep true false echo printf test [ basename dirname readlink realpath "
                        "Xvfb xauth dbus-daemon ",
};
static const char many_in_one[] = " busybox toybox coreutils ";

/* A version may follow the name. */
static int stem_length(const char *name)
{
    size_t length = strlen(name);
    while (length && strchr("0123456789.", name[length - 1]))
        length--;
    return (int)length;
}

static bool is_listed(const char *list, const char *name)
{
    char word[64];
    snprintf(word, sizeof word, " %.*s ", stem_length(name), name);
    return !strchr(name, ' ') && strstr(list, word);
}

static enum wrapper_kind kind_of_name(const char *name)
{
    for (enum wrapper_kind kind = WRAPPER_INTERPRETER; kind < COUNT_OF(names_by_kind); kind++)
        if (is_listed(names_by_kind[kind], name))
            return kind;
    return WRAPPER_NONE;
}

bool wrapper_is_of_system(const char *path)
{
    static const char *const places[] = {"/bin/*",      "/sbin/*",    "/usr/bin/*",
                                         "/usr/sbin/*", "/usr/lib/*", "/nix/store/*"};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (!fnmatch(places[i], path, 0))
            return true;
    return false;
}

enum wrapper_kind wrapper_kind(const char *path, const char *called)
{
    const char *name = basename(path);
    if (is_listed(many_in_one, name))
        name = called ? basename(called) : "sh";
    enum wrapper_kind kind = kind_of_name(name);
    /* Users install interpreters for themselves. */
    bool installed = kind == WRAPPER_INTERPRETER && !fnmatch("*/bin/*", path, 0);
    return installed || wrapper_is_of_system(path) ? kind : WRAPPER_NONE;
}

bool wrapper_is_spared(const char *path)
{
    return wrapper_kind(path, NULL) > WRAPPER_INTERPRETER;
}

bool wrapper_has_name(const char *name)
{
    return kind_of_name(name) != WRAPPER_NONE;
}

bool wrapper_set_has(const struct wrapper_set *set, const char *path)
{
    for (size_t i = 0; i < set->count; i++)
        if (!strncmp(set->names[i], basename(path), sizeof *set->names - 1))
            return true;
    return false;
}

bool wrapper_set_has_part(const struct wrapper_set *set, const char *path)
{
    for (size_t i = 0; i < set->count; i++) {
        char library[64];
        snprintf(library, sizeof library, "lib%.*s[-.0-9]*", stem_length(set->names[i]),
                 set->names[i]);
        if (!fnmatch(library, basename(path), 0))
            return true;
    }
    return wrapper_set_has(set, path) && wrapper_kind(path, NULL);
}

bool wrapper_set_add(struct wrapper_set *set, const char *path)
{
    if (wrapper_set_has(set, path) || set->count == COUNT_OF(set->names))
        return false;
    snprintf(set->names[set->count++], sizeof *set->names, "%s", basename(path));
    return true;
}

bool wrapper_set_join(struct wrapper_set *set, const struct wrapper_set *more)
{
    bool grew = false;
    for (size_t i = 0; i < more->count; i++)
        grew |= wrapper_set_add(set, more->names[i]);
    return grew;
}
