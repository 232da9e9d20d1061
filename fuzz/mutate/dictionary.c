#include "fuzz/mutate/dictionary.h"

#include <ctype.h>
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

/* One line of a dictionary file. */
struct entry {
    uint8_t token[DICTIONARY_TOKEN_LIMIT];
    size_t size;
    uint64_t level;
};

static void advance(struct bytes *text, size_t count)
{
    text->data += count;
    text->size -= count;
}

static bool skip_prefix(struct bytes *text, const char *prefix)
{
    size_t length = strlen(prefix);
    if (text->size < length || memcmp(text->data, prefix, length) != 0)
        return false;
    advance(text, length);
    return true;
}

static void strip(struct bytes *text)
{
    while (text->size && isspace(text->data[0]))
        advance(text, 1);
    while (text->size && isspace(text->data[text->size - 1]))
        text->size--;
}

/* These two return NULL, or what is wrong. */
static const char *parse_token(struct bytes text, struct entry *entry)
{
    while (text.size) {
        uint64_t byte = text.data[0];
        if (skip_prefix(&text, "\\x")) {
            if (integer_parse((struct bytes){text.data, MIN(text.size, 2)}, 16, &byte) != 2)
                return "\\x needs two hexadecimal digits";
            advance(&text, 2);
        } else if (skip_prefix(&text, "\\\"")) {
            byte = '"';
        } else if (!skip_prefix(&text, "\\\\")) {
            if (byte == '\\')
                return "the only escapes are \\\\, \\\" and \\xNN";
            advance(&text, 1);
        }
        if (entry->size == DICTIONARY_TOKEN_LIMIT)
            return "the token is longer than 128 bytes";
        entry->token[entry->size++] = (uint8_t)byte;
    }
    return entry->size ? NULL : "the token is empty";
}

static const char *parse_line(struct bytes line, struct entry *entry)
{
    while (line.size && (isalnum(line.data[0]) || line.data[0] == '_' || line.data[0] == '-'))
        advance(&line, 1);
    if (skip_prefix(&line, "@"))
        advance(&line, integer_parse(line, 10, &entry->level));
    if (skip_prefix(&line, "[")) {
        uint64_t index = 0;
        advance(&line, integer_parse(line, 10, &index));
        skip_prefix(&line, "]");
    }
    strip(&line);
    skip_prefix(&line, "=");
    strip(&line);
    if (!skip_prefix(&line, "\""))
        return "expected \"token\" or name=\"token\"";
    if (!line.size || line.data[--line.size] != '"')
        return "the line does not end with a closing quote";
    return parse_token(line, entry);
}

/* Take the next line, which may end in LF, CRLF or CR. */
static struct bytes take_line(struct bytes *text)
{
    struct bytes line = {text->data, 0};
    while (line.size < text->size && line.data[line.size] != '\n' && line.data[line.size] != '\r')
        line.size++;
    advance(text, line.size);
    skip_prefix(text, "\r");
    skip_prefix(text, "\n");
    return line;
}

size_t dictionary_parse(struct dictionary *dictionary, struct bytes text, const char *name,
                        unsigned long level, const struct notes *notes)
{
    size_t good = 0, bad = 0;
    skip_prefix(&text, "\xef\xbb\xbf");
    for (size_t number = 1; text.size; number++) {
        struct bytes line = take_line(&text);
        strip(&line);
        if (!line.size || line.data[0] == '#')
            continue;
        struct entry entry = {0};
        const char *fault = parse_line(line, &entry);
        if (fault && bad++ < BAD_LINE_NOTES)
            notes_say(notes, "%s, line %zu: %s; skipping that line", name, number, fault);
        good += !fault;
        if (!fault && entry.level <= level)
            dictionary_add(dictionary, TOKEN_USER, (struct bytes){entry.token, entry.size});
    }
    if (bad > BAD_LINE_NOTES)
        notes_say(notes, "%s: skipping %zu more bad lines", name, bad - BAD_LINE_NOTES);
    return good;
}

/* Turn UTF-16 with a byte-order mark, as Windows tools write it, into UTF-8 in place. Characters
 * past ASCII could make it longer, and become a bad escape, which gets their line reported. */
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
            text[narrowed++] = 'u';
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
