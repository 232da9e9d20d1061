#include "fuzz/store/instances.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "fuzz/store/listing.h"
#include "util/alloc.h"
#include "util/file.h"

/* A campaign whose seeds all crash has bugs, and ends before it has figures. */
static int read_unstarted(struct stats *stats, const char *directory)
{
    AUTO_FREE char *bugs = alloc_format("%s/bugs", directory);
    AUTO_FREE char *crashes = alloc_format("%s/crashes", directory);
    name_list names = {0};
    listing_names(&names, crashes, "id:");
    *stats = (struct stats){
        .format_version = OUTPUT_FORMAT_VERSION, .stability = 100, .saved_crashes = names.count};
    listing_free_names(&names);
    AUTO_FREE char *real = realpath(directory, NULL);
    snprintf(stats->name, sizeof stats->name, "%s", basename(real ?: directory));
    return stats->saved_crashes && access(bugs, F_OK) == 0 ? 0 : -ENOENT;
}

/* Any other directory without fuzzer_stats is no instance, and no error. */
static int add_instance(instance_list *instances, const char *directory, struct error *error)
{
    struct stats stats;
    int code = stats_read(&stats, directory, error);
    if (code == -ENOENT)
        code = read_unstarted(&stats, directory);
    if (!code)
        array_push(instances, (struct instance){alloc_format("%s", directory), stats});
    return code == -ENOENT || code == -ENOTDIR ? 0 : code;
}

int instances_read(instance_list *instances, const char *directory, struct error *error)
{
    int code = add_instance(instances, directory, error);
    if (code || instances->count)
        return code;
    name_list names = {0};
    code = listing_names(&names, directory, "");
    if (code)
        error_set(error, code, "cannot read %s: %s", directory, strerror(-code));
    for (size_t i = 0; !code && i < names.count; i++) {
        AUTO_FREE char *path = alloc_format("%s/%s", directory, names.items[i]);
        code = *names.items[i] == '.' ? 0 : add_instance(instances, path, error);
    }
    listing_free_names(&names);
    if (!code && !instances->count)
        code = error_set(error, -ENOENT,
                         "%s holds no campaign: name the directory that was given to -o, which "
                         "is slime-out by default",
                         directory);
    if (code)
        instances_free(instances);
    return code;
}

void instances_free(instance_list *instances)
{
    array_each (instance, instances)
        free(instance->directory);
    array_free(instances);
}

/* `text` holds `size` bytes of words that each end in `end`. */
static struct instance_target *split_target(const char *text, size_t size, char end)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += text[i] == end;
    if (count < 2)
        return NULL;
    struct instance_target *target =
        alloc_zeroed(1, sizeof *target + count * sizeof *target->argv + size);
    char *word = memcpy(&target->argv[count], text, size);
    for (size_t i = 0; i < count; i++) {
        *(i ? &target->argv[i - 1] : &target->working_directory) = word;
        word = rawmemchr(word, end);
        *word++ = '\0';
    }
    return target;
}

struct instance_target *instance_read_target(const char *directory)
{
    AUTO_FREE char *ours = alloc_format("%s/target", directory);
    AUTO_FREE char *afl = alloc_format("%s/cmdline", directory);
    AUTO_FREE char *text = NULL;
    size_t size;
    struct error ignored;
    if (file_read(ours, 16 * MIB, &text, &size, &ignored) == 0)
        return split_target(text, size, '\0');
    if (file_read(afl, 16 * MIB, &text, NULL, &ignored))
        return NULL;
    AUTO_FREE char *lines = alloc_format("\n%s", text);
    return split_target(lines, strlen(lines), '\n');
}
