#include "forkserver/wrappers.h"

#include <stdlib.h>
#include <string.h>

#include "util/alloc.h"

static bool is_interpreter(const char *path)
{
    static const char *const names[] = {"sh",   "dash", "bash",    "zsh",    "ksh",  "mksh",
                                        "fish", "tcsh", "busybox", "python", "perl", "ruby",
                                        "php",  "node", "lua",     "tclsh",  "make"};
    const char *name = basename(path);
    size_t length = strcspn(name, "0123456789.-"); /* a version may follow */
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strlen(names[i]) == length && strncmp(name, names[i], length) == 0)
            return true;
    return false;
}

static bool names_program(const char *word, const char *path)
{
    AUTO_FREE char *real = realpath(word, NULL);
    return strcmp(basename(real ? real : word), basename(path)) == 0;
}

bool wrappers_is_one(const char *const *argv, const char *first, const char *reader)
{
    for (const char *const *word = argv + 1; *word; word++)
        if (names_program(*word, reader))
            return true;
    return is_interpreter(first);
}
