#include "fuzz/mutate/dictionary.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "fuzz/mutate/integer.h"
#include "util/alloc.h"
#include "util/file.h"

#define FILE_LIMIT     (64 * MIB)
#define BAD_LINE_NOTES 20 /* for one file; any more are only counted */

void dictionary_add(struct dictionary *dictionary, enum token_source source, struct bytes token)
{
    size_t offset = dictionary->text.count;
    if (!token.size || token.size > DICTIONARY_TOKEN_LIMIT || offset > UINT32_MAX)
        return;
    uint64_t hash = XXH3_64bits_withSeed(token.data, token.size, source);
    if (table_find(&dictionary->known, hash))
        return;
    table_slot(&dictionary->known, hash);
    array_reserve(&dictionary->text, offset + token.size);
    memcpy(dictionary->text.items + offset, token.data, token.size);
    dictionary->text.count += token.size;
    array_push(&dictionary->tokens[source], (struct token){(uint32_t)offset, (uint32_t)token.size});
}

struct bytes dictionary_pick(const struct dictionary *dictionary, struct rng *rng)
{
    static const uint8_t first_choice[] = {TOKEN_USER,     TOKEN_USER,     TOKEN_USER,
                                           TOKEN_COMPARED, TOKEN_COMPARED, TOKEN_STATIC};
    size_t source = first_choice[rng_below(rng, COUNT_OF(first_choice))];
    for (size_t tries = 0; tries < TOKEN_SOURCES; tries++, source = (source + 1) % TOKEN_SOURCES) {
        size_t count = dictionary->tokens[source].count;
        if (count) {
            struct token token = dictionary->tokens[source].items[rng_below(rng, count)];
            return (struct bytes){dictionary->text.items + token.offset, token.size};
        }
    }
    return (struct bytes){0};
}

void dictionary_free(struct dictionary *dictionary)
{
    for (size_t source = 0; source < TOKEN_SOURCES; source++)
        array_free(&dictionary->tokens[source]);
    array_free(&dictionary->text);
    table_free(&dictionary->known);
}

size_t dictionary_parse(struct dictionary *dictionary, struct bytes text, const char *name,
                        unsigned long level, const struct notes *notes)
{
    size_t good = 0, bad = 0, bare = 0, first_bare = 0;
    for (size_t number = 1; text.size; number++) {
        struct dictionary_line line;
        const char *fault = dictionary_line_take(&text, &line);
        if (fault && bad++ < BAD_LINE_NOTES)
            notes_say(notes, "%s, line %zu: %s; skipping that line", name, number, fault);
        if (fault || !line.size)
            continue;
        good++;
        bare += line.bare;
        if (line.bare && !first_bare)
            first_bare = number;
        if (line.level <= level)
            dictionary_add(dictionary, TOKEN_USER, (struct bytes){line.token, line.size});
    }
    /* Among quoted tokens, it may be a slip. */
    if (bare && bare < good)
        notes_say(notes, "%s, line %zu has no quotes; taking such lines as tokens, as they stand",
                  name, first_bare);
    if (bad > BAD_LINE_NOTES)
        notes_say(notes, "%s: skipping %zu more bad lines", name, bad - BAD_LINE_NOTES);
    return good;
}

/* Turn UTF-16 with a byte-order mark, as Windows tools write it, into UTF-8 in place. Characters
 * past ASCII could make it longer, and become a backslash and a NUL, which no line may hold. */
static size_t narrow(uint8_t *text, size_t size)
{
    bool big_endian = size >= 2 && text[0] == 0xfe;
    if (size < 2 || integer_load(text, 2, big_endian) != 0xfeff)
        return size;
    size_t narrowed = 0;
    for (size_t i = 2; i + 1 < size; i += 2) {
        uint64_t unit = integer_load(text + i, 2, big_endian);
        text[narrowed++] = unit < 0x80 ? (uint8_t)unit : '\\';
        if (unit >= 0x80)
            text[narrowed++] = '\0';
    }
    return narrowed;
}

static int load_file(struct dictionary *dictionary, const char *path, unsigned long level,
                     const struct notes *notes, struct error *error)
{
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    int code = file_read(path, FILE_LIMIT, &text, &size, error);
    if (code)
        return code;
    struct bytes content = {(uint8_t *)text, narrow((uint8_t *)text, size)};
    if (!dictionary_parse(dictionary, content, path, level, notes))
        return error_set(error, -EINVAL,
                         "the dictionary %s has no tokens; write one on each line, as \"token\" or "
                         "name=\"token\"",
                         path);
    return 0;
}

/* Returns whether the file was a token. */
static bool load_token(struct dictionary *dictionary, const char *path, const struct notes *notes)
{
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode) || !status.st_size)
        return false;
    AUTO_FREE char *token = NULL;
    size_t size = 0;
    struct error error;
    if (file_read(path, DICTIONARY_TOKEN_LIMIT, &token, &size, &error)) {
        notes_say(notes, "%s; skipping that token", error.message);
        return false;
    }
    dictionary_add(dictionary, TOKEN_USER, (struct bytes){(uint8_t *)token, size});
    return true;
}

static int load_directory(struct dictionary *dictionary, const char *path,
                          const struct notes *notes, struct error *error)
{
    AUTO_FREE struct dirent **names = NULL;
    int count = scandir(path, &names, NULL, alphasort);
    if (count < 0)
        return error_system(error, "cannot read the dictionary %s", path);
    bool found = false;
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *file = alloc_format("%s/%s", path, names[i]->d_name);
        found |= load_token(dictionary, file, notes);
        free(names[i]);
    }
    if (!found)
        return error_set(error, -EINVAL,
                         "the dictionary directory %s has no tokens; put each in a file of its own",
                         path);
    return 0;
}

int dictionary_load(struct dictionary *dictionary, const char *argument, const struct notes *notes,
                    struct error *error)
{
    /* A file may really have a name that ends in @ and digits. */
    struct stat status;
    const char *at = strrchr(argument, '@');
    bool has_level =
        at && at[1] && !at[1 + strspn(at + 1, "0123456789")] && stat(argument, &status);
    AUTO_FREE char *path =
        alloc_copy(argument, has_level ? (size_t)(at - argument) : strlen(argument));
    if (stat(path, &status))
        return error_system(error, "cannot read the dictionary %s", path);
    if (!S_ISDIR(status.st_mode))
        return load_file(dictionary, path, has_level ? strtoul(at + 1, NULL, 10) : 0, notes, error);
    if (has_level)
        return error_set(error, -EINVAL,
                         "the tokens in the directory %s have no levels; leave out %s", path, at);
    return load_directory(dictionary, path, notes, error);
}
