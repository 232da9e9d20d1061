#include "tools/jobs/harness_inputs.h"

#include "fuzz/mutate/dictionary.h"
#include "fuzz/sources/seed_archive.h"
#include "tools/text/say.h"
#include "util/alloc.h"

/* The user has not asked for these files, so a bad one stops nothing. Takes over `path`. */
static char *keep_if_usable(char *path, const char *source, int code, const struct error *error)
{
    if (!code) {
        say_note("using %s", source);
        return path;
    }
    say_note("%s; going on without it", error->message);
    free(path);
    return NULL;
}

static char *find_dictionary(const struct harness_settings *settings)
{
    char *path = settings->dictionary ? alloc_format("%s", settings->dictionary)
                                      : harness_settings_beside(settings, ".dict");
    if (!path)
        return NULL;
    struct dictionary trial = {0};
    struct error error;
    int code = dictionary_load(&trial, path, &(struct notes){0}, &error);
    dictionary_free(&trial);
    return keep_if_usable(path, path, code, &error);
}

static char *find_seeds(const struct harness_settings *settings, const char *root)
{
    AUTO_FREE char *archive = harness_settings_beside(settings, "_seed_corpus.zip");
    if (!archive)
        return NULL;
    char *directory = alloc_format("%s/.seed_corpus", root);
    struct notes notes = say_notes();
    struct error error;
    int code = seed_archive_unpack(archive, directory, &notes, &error);
    return keep_if_usable(directory, archive, code, &error);
}

void harness_inputs_find(struct harness_inputs *inputs, const struct harness_settings *settings,
                         const char *root)
{
    inputs->dictionary = find_dictionary(settings);
    inputs->seeds = root ? find_seeds(settings, root) : NULL;
}

void harness_inputs_free(struct harness_inputs *inputs)
{
    free(inputs->dictionary);
    free(inputs->seeds);
}
