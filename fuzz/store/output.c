#include "fuzz/store/output.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "fuzz/store/stats.h"
#include "fuzz/store/variables.h"
#include "util/alloc.h"
#include "util/file.h"
#include "util/text.h"
#include "util/text_file.h"

#define DESCRIPTION_LIMIT 200 /* leaves room for the id and the extension in a file name */

static const char *const shelf_names[SHELF_COUNT] = {
    "queue",     "crashes",          "hangs",        "unconfirmed", "limits",
    "differing", ".waiting/crashes", ".waiting/slow"};

/* What a killed fuzzer was in the middle of writing. */
static void remove_partial_files(const char *directory)
{
    name_list names = {0};
    listing_names(&names, directory, ".partial-");
    array_each (name, &names) {
        AUTO_FREE char *path = alloc_format("%s/%s", directory, *name);
        unlink(path);
    }
    listing_free_names(&names);
}

uint64_t output_id(const char *name)
{
    return strtoull(name + strlen("id:"), NULL, 10);
}

static int open_shelf(struct output *output, enum shelf shelf, struct error *error)
{
    char *directory = alloc_format("%s/%s", output->directory, shelf_names[shelf]);
    output->shelves[shelf].directory = directory;
    remove_partial_files(directory);
    name_list names = {0};
    listing_names(&names, directory, "id:");
    output->shelves[shelf].count = names.count;
    output->shelves[shelf].next_id = names.count ? output_id(names.items[names.count - 1]) + 1 : 0;
    listing_free_names(&names);
    return file_make_directories(directory, error);
}

int output_open(struct output *output, const char *root, const char *name, const char *extension,
                struct error *error)
{
    AUTO_FREE char *stats_path = alloc_format("%s/fuzzer_stats", root);
    if (access(stats_path, F_OK) == 0)
        return error_set(error, -EEXIST,
                         "%s is the directory of one instance: to resume it, give -o the directory "
                         "above; to start from its queue, give it to -i",
                         root);
    *output = (struct output){alloc_format("%s/%s", root, name), extension, {{-1, -1}}};
    output->made_root = access(root, F_OK) != 0;
    struct stats before;
    int code = stats_read(&before, output->directory, error);
    if (code != -EPROTO)
        code = file_make_directories(output->directory, error);
    if (!code)
        code = output_lock_take(&output->lock, output->directory, error);
    if (code == -EACCES || code == -EROFS || code == -ENOTDIR)
        error_set(error, code, "%s; choose another directory with -o", error->message);
    for (enum shelf shelf = 0; !code && shelf < SHELF_COUNT; shelf++)
        code = open_shelf(output, shelf, error);
    if (code) {
        output_close(output);
        return code;
    }
    static const char *const others[] = {"", ".synced", OUTPUT_STATE, OUTPUT_STATE "/trimmed",
                                         OUTPUT_STATE "/replaced"};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        AUTO_FREE char *directory = alloc_format("%s/%s", output->directory, others[i]);
        remove_partial_files(directory);
    }
    return 0;
}

/* rmdir() takes only what is empty. */
static void remove_if_unused(const struct output *output)
{
    for (enum shelf shelf = 0; shelf < SHELF_COUNT; shelf++)
        if (!output->shelves[shelf].directory || output->shelves[shelf].count)
            return;
    for (enum shelf shelf = 0; shelf < SHELF_COUNT; shelf++)
        rmdir(output->shelves[shelf].directory);
    static const char *const rest[] = {".waiting", ".lock", ""};
    for (size_t i = 0; i < COUNT_OF(rest); i++) {
        AUTO_FREE char *path = alloc_format("%s/%s", output->directory, rest[i]);
        remove(path);
    }
    AUTO_FREE char *root = alloc_copy(
        output->directory, (size_t)(strrchr(output->directory, '/') - output->directory));
    if (output->made_root)
        rmdir(root);
}

void output_close(struct output *output)
{
    remove_if_unused(output);
    if (output->directory)
        output_lock_release(&output->lock);
    for (enum shelf shelf = 0; shelf < SHELF_COUNT; shelf++)
        free(output->shelves[shelf].directory);
    free(output->directory);
    *output = (struct output){0};
}

static int write_setup(const char *directory, const char *command_line, struct error *error)
{
    struct text_file file;
    FILE *out = text_file_open(&file);
    fputs("# environment variables:\n", out);
    for (char **entry = environ; *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        if ((strncmp(*entry, "AFL_", 4) != 0 && !variables_is_for_loader(*entry)) || !equals)
            continue;
        AUTO_FREE char *value = text_shell_word(equals + 1);
        fprintf(out, "%.*s=%s\n", (int)(equals - *entry), *entry, value);
    }
    fprintf(out, "# command line:\n%s\n", command_line);
    return text_file_save(&file, directory, "fuzzer_setup", error);
}

static int write_words(const char *directory, const char *name, const char *first,
                       const char *const *words, char end, struct error *error)
{
    struct text_file file;
    FILE *out = text_file_open(&file);
    if (first)
        fprintf(out, "%s%c", first, end);
    for (; *words; words++)
        fprintf(out, "%s%c", *words, end);
    return text_file_save(&file, directory, name, error);
}

int output_describe(const struct output *output, const char *const *target,
                    const char *command_line, struct error *error)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    int code = write_words(output->directory, "cmdline", NULL, target, '\n', error);
    if (!code)
        code = write_words(output->directory, "target", here ? here : "", target, '\0', error);
    return code ? code : write_setup(output->directory, command_line, error);
}

int output_save(struct output *output, enum shelf shelf, const char *description,
                struct bytes input, char **name, struct error *error)
{
    /* Descriptions quote the names of seeds and of other instances. */
    AUTO_FREE char *plain = alloc_format("%.*s", DESCRIPTION_LIMIT, description);
    for (char *at = plain; *at; at++)
        if ((uint8_t)*at >= 0x80 || (!isalnum((uint8_t)*at) && !strchr(",:+-.", *at)))
            *at = '_';
    const char *dot = strrchr(plain, '.');
    bool extend = output->extension && (!dot || strcmp(dot + 1, output->extension) != 0);
    AUTO_FREE char *path = alloc_format("%s/id:%06lu,%s%s%s", output->shelves[shelf].directory,
                                        output->shelves[shelf].next_id, plain, extend ? "." : "",
                                        extend ? output->extension : "");
    bool is_crash = shelf == SHELF_CRASHES || shelf == SHELF_WAITING_CRASHES;
    int code = is_crash ? file_write_durably(path, input, error) : file_write(path, input, error);
    if (code)
        return code;
    output->shelves[shelf].next_id++;
    output->shelves[shelf].count++;
    if (name)
        *name = alloc_format("%s", basename(path));
    return 0;
}

char *output_path(const struct output *output, enum shelf shelf, const char *name)
{
    return alloc_format("%s/%s", output->shelves[shelf].directory, name);
}
