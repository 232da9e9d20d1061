#include "fuzz/crash/shell_words.h"

#include <ctype.h>
#include <string.h>

#include "util/alloc.h"
#include "util/text.h"

void shell_words_add(string_list *words, const char *word)
{
    array_push(words, alloc_format("%s", word));
}

void shell_words_add_all(string_list *words, const char *const *more)
{
    for (; more && *more; more++)
        shell_words_add(words, *more);
}

const char *const *shell_words_terminated(string_list *words)
{
    array_reserve(words, words->count + 1);
    words->items[words->count] = NULL;
    return (const char *const *)words->items;
}

char *shell_words_join(string_list *words)
{
    char *command = text_shell_command(shell_words_terminated(words));
    string_list_free(words);
    return command;
}

static bool is_escape(const char *text)
{
    return text[0] == '\\' && text[1] == 'x' && isxdigit((uint8_t)text[2]) &&
           isxdigit((uint8_t)text[3]);
}

/* Copy up to the closing quote. Returns what follows that, or NULL if there is none. */
static const char *read_quoted(const char *text, bool has_escapes, char **out)
{
    while (*text && *text != '\'') {
        if (has_escapes && is_escape(text)) {
            *(*out)++ = (char)strtoul((char[]){text[2], text[3], '\0'}, NULL, 16);
            text += strlen("\\xNN");
        } else {
            *(*out)++ = *text++;
        }
    }
    return *text ? text + 1 : NULL;
}

/* Returns what follows the word, or NULL. */
static const char *read_word(const char *text, char *out)
{
    while (text && *text && *text != ' ') {
        if (text[0] == '\'') {
            text = read_quoted(text + 1, false, &out);
        } else if (text[0] == '$' && text[1] == '\'') {
            text = read_quoted(text + 2, true, &out);
        } else {
            text += text[0] == '\\' && text[1];
            *out++ = *text++;
        }
    }
    *out = '\0';
    return text;
}

bool shell_words_split(string_list *words, const char *command)
{
    AUTO_FREE char *word = alloc_zeroed(strlen(command) + 1, 1);
    while (command && *(command += strspn(command, " "))) {
        command = read_word(command, word);
        shell_words_add(words, word);
    }
    return command != NULL;
}
