#include "fuzz/mutate/dictionary_line.h"

#include <ctype.h>

#include "fuzz/mutate/integer.h"

#define EXPECTED "expected \"token\", name=\"token\" or one word alone"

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

/* Pass over name, name@LEVEL or name[INDEX], any part of which may be missing. */
static void skip_label(struct bytes *line, uint64_t *level)
{
    while (line->size && (isalnum(line->data[0]) || line->data[0] == '_' || line->data[0] == '-'))
        advance(line, 1);
    if (skip_prefix(line, "@"))
        advance(line, integer_parse(*line, 10, level));
    if (skip_prefix(line, "[")) {
        uint64_t index = 0;
        advance(line, integer_parse(*line, 10, &index));
        skip_prefix(line, "]");
    }
}

static bool is_one_word(struct bytes text)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] == ' ' || iscntrl(text.data[i]))
            return false;
    return true;
}

/* Take what follows a backslash. This and the next three return NULL, or what is wrong. */
static const char *parse_escape(struct bytes *text, uint8_t *byte)
{
    static const struct {
        const char *name;
        uint8_t byte;
    } escapes[] = {{"\\", '\\'}, {"\"", '"'}, {"n", '\n'}, {"r", '\r'}, {"t", '\t'}};
    for (size_t i = 0; i < COUNT_OF(escapes); i++) {
        if (skip_prefix(text, escapes[i].name)) {
            *byte = escapes[i].byte;
            return NULL;
        }
    }
    if (!skip_prefix(text, "x"))
        return "the only escapes are \\\\, \\\", \\n, \\r, \\t and \\xNN";
    uint64_t value = 0;
    if (integer_parse((struct bytes){text->data, MIN(text->size, 2)}, 16, &value) != 2)
        return "\\x needs two hexadecimal digits";
    advance(text, 2);
    *byte = (uint8_t)value;
    return NULL;
}

static const char *parse_token(struct bytes text, struct dictionary_line *entry)
{
    while (text.size) {
        uint8_t byte = text.data[0];
        advance(&text, 1);
        const char *fault = byte == '\\' && !entry->bare ? parse_escape(&text, &byte) : NULL;
        if (fault)
            return fault;
        if (entry->size == DICTIONARY_TOKEN_LIMIT)
            return "the token is longer than 128 bytes";
        entry->token[entry->size++] = byte;
    }
    return entry->size ? NULL : "the token is empty";
}

/* A line with no quote is a token as it stands, unless it is more likely a slip: name=token without
 * its quotes, or a line of some other kind of file. */
static const char *parse_bare(struct bytes line, struct dictionary_line *entry)
{
    struct bytes value = line;
    skip_label(&value, &(uint64_t){0});
    bool named = isalpha(line.data[0]) && skip_prefix(&value, "=") && value.size;
    if (named || !is_one_word(line))
        return EXPECTED;
    entry->bare = true;
    return parse_token(line, entry);
}

static const char *parse_line(struct bytes line, struct dictionary_line *entry)
{
    if (!memchr(line.data, '"', line.size))
        return parse_bare(line, entry);
    skip_label(&line, &entry->level);
    strip(&line);
    skip_prefix(&line, "=");
    strip(&line);
    if (!skip_prefix(&line, "\""))
        return EXPECTED;
    if (!line.size || line.data[line.size - 1] != '"')
        return "the line does not end with a closing quote";
    return parse_token((struct bytes){line.data, line.size - 1}, entry);
}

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

const char *dictionary_line_take(struct bytes *text, struct dictionary_line *entry)
{
    *entry = (struct dictionary_line){0};
    struct bytes line = take_line(text);
    skip_prefix(&line, "\xef\xbb\xbf"); /* a byte-order mark; joined files have several */
    strip(&line);
    return line.size && line.data[0] != '#' ? parse_line(line, entry) : NULL;
}
