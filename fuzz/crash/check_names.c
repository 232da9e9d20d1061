#include "fuzz/crash/check_names.h"

#include <string.h>

#include "util/alloc.h"

/* In the order of their bits. */
static const char *const names[] = {"heap", "stack", "global", "uninitialized", "leak"};

char *check_names_format(check_set checks)
{
    char *text = alloc_format("%s", "");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (!(checks & 1U << i))
            continue;
        AUTO_FREE char *before = text;
        text = alloc_format("%s%s%s", before, *before ? "," : "", names[i]);
    }
    return text;
}

static check_set parse_one(const char *word, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strlen(names[i]) == length && strncmp(word, names[i], length) == 0)
            return 1U << i;
    return 0;
}

check_set check_names_parse(const char *text)
{
    const char *end = strchrnul(text, ',');
    check_set first = parse_one(text, (size_t)(end - text));
    check_set others = *end ? check_names_parse(end + 1) : first;
    return first && others ? first | others : 0;
}
