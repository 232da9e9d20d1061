#include "util/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/alloc.h"

/* The length of the printable UTF-8 character at `text`, or 0. */
static size_t printable_length(const uint8_t *text)
{
    static const uint32_t least[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
    if (text[0] < 0x80)
        return text[0] >= ' ' && text[0] != 0x7f;
    size_t length = text[0] >= 0xf8 ? 0 : (size_t)__builtin_clz(~((uint32_t)text[0] << 24));
    if (length < 2)
        return 0;
    uint32_t code = text[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return code < least[length] || code > 0x10ffff || surrogate || reorders ? 0 : length;
}

/* Escapes what is not printable, and the bytes in `also`. */
static char *escaped(const char *text, const char *also)
{
    char *result = alloc_zeroed(strlen(text) + 1, sizeof "\\xNN");
    for (char *out = result; *text;) {
        size_t length = strchr(also, *text) ? 0 : printable_length((const uint8_t *)text);
        if (length)
            out = mempcpy(out, text, length);
        else
            out += sprintf(out, "\\x%02x", (uint8_t)*text);
        text += MAX(length, 1);
    }
    return result;
}

char *text_printable(const char *text)
{
    return escaped(text, "");
}

char *text_shell_word(const char *word)
{
    static const char bare[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                               "0123456789_-+=@%:,./";
    if (*word && !word[strspn(word, bare)])
        return alloc_format("%s", word);
    AUTO_FREE char *shown = text_printable(word);
    if (strcmp(shown, word) != 0) {
        AUTO_FREE char *inner = escaped(word, "'\\");
        return alloc_format("$'%s'", inner);
    }
    char *result = alloc_zeroed(strlen(word) + 1, sizeof "'\\''");
    char *out = stpcpy(result, "'");
    for (; *word; word++)
        out = *word == '\'' ? stpcpy(out, "'\\''") : mempcpy(out, word, 1);
    *out = '\'';
    return result;
}

char *text_shell_command(const char *const *words)
{
    char *line = alloc_zeroed(1, 1);
    for (; *words; words++) {
        AUTO_FREE char *before = line;
        AUTO_FREE char *word = text_shell_word(*words);
        line = alloc_format("%s%s%s", before, *before ? " " : "", word);
    }
    return line;
}
