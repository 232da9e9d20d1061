#include "fuzz/store/stored_chance.h"

#include <jansson.h>
#include <string.h>
#include <sys/xattr.h>

#include "util/alloc.h"

#define NAME_KEY  ",chance:"
#define ATTRIBUTE "user.slime-pt.chance"

uint64_t stored_chance_parse(const char *text)
{
    bool whole = strspn(text, "0123456789abcdefABCDEF") == CHANCE_DIGITS;
    return whole ? strtoull(text, NULL, 16) : CHANCE_REAL;
}

static uint64_t read_report(const char *input_path)
{
    int length = (int)(basename(input_path) - input_path);
    AUTO_FREE char *path = alloc_format("%.*sreport.json", length, input_path);
    json_auto_t *report = json_load_file(path, 0, NULL);
    return stored_chance_parse(json_string_value(json_object_get(report, "chance")) ?: "");
}

static uint64_t read_mark(const char *path)
{
    char text[CHANCE_DIGITS + 1] = "";
    getxattr(path, ATTRIBUTE, text, CHANCE_DIGITS);
    return stored_chance_parse(text);
}

uint64_t stored_chance_of_file(const char *path)
{
    const char *name = basename(path), *field = strstr(name, NAME_KEY);
    if (field)
        return stored_chance_parse(field + strlen(NAME_KEY));
    bool is_bug_input =
        strcmp(name, "input") == 0 || strncmp(name, "input.", strlen("input.")) == 0;
    uint64_t reported = is_bug_input ? read_report(path) : CHANCE_REAL;
    return reported ?: read_mark(path);
}

bool stored_chance_mark(const char *path, uint64_t chance)
{
    AUTO_FREE char *text = alloc_format(CHANCE_FORMAT, chance);
    return setxattr(path, ATTRIBUTE, text, CHANCE_DIGITS, 0) == 0;
}
