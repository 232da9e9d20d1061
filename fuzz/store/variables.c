#include "fuzz/store/variables.h"

#include <errno.h>
#include <string.h>

#include "util/alloc.h"

#define BLANKS " \t\r\n"

int variables_parse(string_list *entries, const char *text, struct error *error)
{
    while (*(text += strspn(text, BLANKS))) {
        size_t name = strcspn(text, "=" BLANKS);
        const char *value = text + name + (text[name] == '=');
        bool quoted = *value == '\'' || *value == '"';
        const char *end = quoted ? strchr(value + 1, *value) : value + strcspn(value, BLANKS);
        if (!name || text[name] != '=' || !end)
            return error_set(error, -EINVAL,
                             "cannot read AFL_TARGET_ENV from \"%s\" on: write it as A=1 B='x y'",
                             text);
        value += quoted;
        array_push(entries, alloc_format("%.*s=%.*s", (int)name, text, (int)(end - value), value));
        text = end + quoted;
    }
    return 0;
}

static const char *quote_for(const char *value)
{
    if (!strpbrk(value, BLANKS) && *value != '"' && *value != '\'')
        return "";
    return strchr(value, '"') ? "'" : "\"";
}

char *variables_format(const char *const *entries)
{
    char *text = alloc_zeroed(1, 1);
    for (const char *const *entry = entries; *entry; entry++) {
        const char *value = strchr(*entry, '=') + 1, *quote = quote_for(value);
        AUTO_FREE char *before = text;
        text = alloc_format("%s%.*s%s%s%s%s", before, (int)(value - *entry), *entry, quote, value,
                            quote, entry[1] ? " " : "");
    }
    return text;
}

const char *variables_find(const char *const *entries, const char *entry)
{
    size_t length = strcspn(entry, "=") + 1;
    for (; entries && *entries; entries++)
        if (strncmp(*entries, entry, length) == 0)
            return *entries;
    return NULL;
}

bool variables_is_for_loader(const char *entry)
{
    return variables_find((const char *[]){"LD_LIBRARY_PATH=", "LD_PRELOAD=", NULL}, entry);
}
