#include "tools/commands/map_files.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "util/alloc.h"
#include "util/file.h"

/* The same number under each of a regular file's names, and 0 for anything else. */
static uint64_t identity_of(const char *path)
{
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return 0;
    return XXH3_64bits_withSeed(&status.st_ino, sizeof status.st_ino, status.st_dev);
}

int map_files_add(struct map_files *files, const char *path, const char *output,
                  const struct notes *notes, struct error *error)
{
    size_t first = files->inputs.count;
    int code = listing_inputs(&files->inputs, path, output, notes, error);
    for (size_t i = first; i < files->inputs.count; i++) {
        uint64_t identity = identity_of(files->inputs.items[i].path);
        if (identity)
            *table_slot(&files->identities, identity) = true;
    }
    return code;
}

static void drop_surplus_blanks(char *line)
{
    size_t length = strlen(line);
    while (length && isblank((unsigned char)line[length - 1]) && access(line, F_OK))
        line[--length] = '\0';
}

int map_files_add_list(struct map_files *files, const char *list, const char *output,
                       const struct notes *notes, struct error *error)
{
    AUTO_FREE char *text = NULL;
    int code = file_read(list, GIB, &text, NULL, error);
    for (char *rest = text, *line; !code && (line = strsep(&rest, "\r\n"));) {
        drop_surplus_blanks(line);
        if (*line)
            code = map_files_add(files, line, output, notes, error);
    }
    return code;
}

/* Whether `path` was still free. */
static bool claim(struct map_files *files, const char *path)
{
    uint64_t *taken = table_slot(&files->map_names, XXH3_64bits(path, strlen(path)));
    bool was_free = !*taken;
    *taken = true;
    return was_free;
}

char *map_files_place(struct map_files *files, const struct listed_input *input, const char *output)
{
    char *path = alloc_format("%s/%s", output, input->name);
    for (size_t number = (size_t)(input - files->inputs.items); !claim(files, path); number++) {
        free(path);
        path = alloc_format("%s/%zu-%.230s", output, number, basename(input->name));
    }
    return path;
}

int map_files_check(const struct map_files *files, const char *map, struct error *error)
{
    if (!table_get(&files->identities, identity_of(map)))
        return 0;
    return error_set(error, -EINVAL, "the map would overwrite the input %s: change -o", map);
}

void map_files_free(struct map_files *files)
{
    listing_free_inputs(&files->inputs);
    table_free(&files->identities);
    table_free(&files->map_names);
}
