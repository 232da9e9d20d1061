#include "fuzz/sources/seed_archive.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <zip.h>

#include "forkserver/common/outcome.h"
#include "util/alloc.h"
#include "util/file.h"

#define TOTAL_LIMIT (2 * GIB)
#define NAME_LIMIT  64

struct unpacking {
    zip_t *archive;
    const char *path, *directory;
    const struct notes *notes;
    uint64_t total;
};

static char *path_for(const struct unpacking *unpacking, uint64_t index, const char *name)
{
    AUTO_FREE char *tame = alloc_format("%.*s", NAME_LIMIT, basename(name));
    for (char *letter = tame; *letter; letter++)
        if (!isalnum((uint8_t)*letter) && *letter != '.')
            *letter = '_';
    return alloc_format("%s/%lu-%s", unpacking->directory, index, tame);
}

/* Reading past the end has the checksum tested. */
static bool read_member(zip_t *archive, uint64_t index, uint8_t *data, uint64_t size)
{
    zip_file_t *file = zip_fopen_index(archive, index, 0);
    bool whole =
        file && zip_fread(file, data, size) == (int64_t)size && zip_fread(file, &(char){0}, 1) == 0;
    return file && !zip_fclose(file) && whole;
}

static int unpack_member(struct unpacking *unpacking, uint64_t index, struct error *error)
{
    zip_stat_t member;
    if (zip_stat_index(unpacking->archive, index, 0, &member) || !member.size)
        return 0;
    AUTO_FREE uint8_t *data = member.size > INPUT_LIMIT ? NULL : alloc_zeroed(member.size, 1);
    if (!data || !read_member(unpacking->archive, index, data, member.size)) {
        notes_say(unpacking->notes, "skipping %s in %s: it is %s", member.name, unpacking->path,
                  data ? "damaged or encrypted" : "too large for an input");
        return 0;
    }
    unpacking->total += member.size;
    AUTO_FREE char *path = path_for(unpacking, index, member.name);
    return file_write(path, (struct bytes){data, member.size}, error);
}

int seed_archive_unpack(const char *path, const char *directory, const struct notes *notes,
                        struct error *error)
{
    int problem;
    struct unpacking unpacking = {zip_open(path, ZIP_RDONLY, &problem), path, directory, notes};
    if (!unpacking.archive) {
        zip_error_t words;
        zip_error_init_with_code(&words, problem);
        error_set(error, -EINVAL, "cannot read %s: %s", path, zip_error_strerror(&words));
        zip_error_fini(&words);
        return -EINVAL;
    }
    int code = file_make_directories(directory, error);
    uint64_t count = (uint64_t)zip_get_num_entries(unpacking.archive, 0), index = 0;
    for (; !code && index < count && unpacking.total < TOTAL_LIMIT; index++)
        code = unpack_member(&unpacking, index, error);
    if (!code && index < count)
        notes_say(notes, "using only the first %zu GiB of %s", TOTAL_LIMIT / GIB, path);
    zip_discard(unpacking.archive);
    return code;
}
